columns: [Data, Command, Accuracy, Calibration error]
groups:
  - command: wicexp score pairs.csv
    # These are 800 pairs from the training set of CoarseWSD-20.
    commit: 61b09f0
    hardware: 2 cores of an AMD Zen 3
    rows:
      - ["English, plain homonyms", "`score`", "82.5 [79.7, 85.0]", 0.07]
  - command: |
      wicexp score dev.ar-ar.data
      wicexp score dev.zh-zh.data
      wicexp score dev.fr-fr.data
      wicexp score dev.ru-ru.data
      python examples/score_tagging.py ALL.data.xml ALL.gold.key.txt
    commit: e4571b1
    hardware: 1 core of an AMD Zen 3
    rows:
      - ["Arabic, MCL-WiC dev", "`score`", "71.8 [68.9, 74.5]", 0.10]
      - ["Chinese, MCL-WiC dev", "`score`", "68.8 [65.9, 71.6]", 0.12]
      - ["French, MCL-WiC dev", "`score`", "73.7 [70.9, 76.3]", 0.13]
      - ["Russian, MCL-WiC dev", "`score`", "80.5 [77.9, 82.8]", 0.16]
      - ["English, WordNet's senses from raw sentences", "[`model.tag`](../examples/score_tagging.py)", "71.6 [70.6, 72.6]", ""]
  - command: wicexp evaluate task=dwug_de precision=int8
    commit: efb5024
    hardware: 2 cores of an AMD Zen 3
    rows:
      - ["German, semantic change in DWUG", "`evaluate task=dwug_de`", "Spearman 0.695 [0.536, 0.804]", ""]
