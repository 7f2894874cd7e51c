"""Word sense disambiguation (WSD): predict the WordNet sense of each marked word."""
