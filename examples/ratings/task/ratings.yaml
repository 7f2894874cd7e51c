# The sample beside the code, or the table in task.path, with the columns word, sentence1, sentence2 and rating.
_target_: rated_pairs.RatedPairs
title: Rated pairs
path: null
