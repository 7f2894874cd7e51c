# Your own rated pairs, in task.path: a table of word, sentence1, sentence2 and rating.
_target_: wicexp.GradedTask
name: graded
title: Your ratings
path: null
