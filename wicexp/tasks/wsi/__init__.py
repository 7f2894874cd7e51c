"""Word sense induction (WSI): cluster each word's uses, and compare the clusters with people's senses."""
