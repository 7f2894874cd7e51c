"""Find a word's uses in a corpus that has been read only once.

`building` writes the corpus into an SQLite file, split into the sentences and terms that `terms` defines.
`corpus_index` queries that file, `word_forms` says which terms are forms of a word, and `collection` joins several
corpora, divides their documents into `periods`, and draws samples of `occurrence`s.
"""
