# Perplexity or pseudo-perplexity on the corpus in task.path.
name: lm
