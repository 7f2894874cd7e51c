# Perplexity or pseudo-perplexity on the corpus in task.path.
_target_: wicexp.LanguageModelTask
name: lm
path: null
test: true
