columns: [Measure, Held out, Result]
groups:
  - command: wicexp evaluate task=wsi
    commit: 5852f02
    hardware: 2 cores of an AMD Zen 3
    source: The README of AlanAnsell/PolyLM
    rows:
      - - Geometric mean of paired F and V-measure on SemEval-2010 task 14
        - "Yes"
        - 53.9 [45.3, 61.8]. PolyLM-large has 54.3, without the sense tags that our model learned from
  - command: |
      wicexp senses WORD uses.csv
      wicexp search SENTENCE uses.csv --word WORD -n 10
      wicexp senses WORD wikipedia/ --uses 150
      wicexp change novels/ --metadata halves.csv --by half --words WORD ...
      wicexp change planted.csv --by year --bin 25 --words WORD ...
      wicexp evaluate task=dwug precision=int8
    # uses.csv has up to 60 uses of each sense of the ten homonyms, and search had three examples of each sense.
    commit: ac1a273
    hardware: 2 cores of an AMD Zen 3
    rows:
      - [Adjusted Rand index of `senses` on ten homonyms, "No", "0.81, or 0.69 with the unassigned uses as one more cluster"]
      - [Precision of the ten best hits of `search` on those, "No", 0.89]
      - ["Nouns with one WordNet sense that get one cluster, from 150 uses", "Yes", 39 of 50]
      - [Words flagged between random halves of 50 novels, "Yes", "None of ten nouns, in ten splits"]
      - [Planted senses in the State of the Union, "No", "Of ten, 8 are flagged, 7 are dated to their period, and 5 are both"]
      - [Spearman's correlation of `change`'s own effect size with people on DWUG English, "Yes", "0.62 [0.39, 0.79]"]
