"""Tag words with WordNet senses, by comparing an encoder's vector of the word with a vector for each sense."""
