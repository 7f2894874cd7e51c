"""Text, corpora, WordNet, SemCor and pair files: finding, downloading and reading them."""
