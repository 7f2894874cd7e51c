# RAW-C (Trott and Bergen 2021), from raw_c/raw-c.csv inside data_dir.
_target_: rated_pairs.RatedPairs
title: RAW-C
path: ${data_dir}/raw_c/raw-c.csv
word: string
rating: mean_relatedness
