# Penn Treebank as Mikolov prepared it, with its own tokens, splits and vocabulary.
name: ptb
min_count: 1
