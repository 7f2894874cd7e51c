columns: [State, Similarity, Our dev, Our test, Our seeds on test, Their dev, Their test]
groups:
  - command: |
      wicexp train -m task=none trainer.max_time=00:00:15:00 data=wikipedia_books seed=0,1,2 run_dir=runs/joint
      wicexp sweep 'model_dir=[runs/joint/0,runs/joint/1,runs/joint/2]'
    # The corpus is the first 13,830 articles of an English Wikipedia dump of 2018, and 100 English novels of 1839 to
    # 1937 from the Computational Stylistics Group. A faster machine reads more of it in the same time.
    commit: d986e89
    hardware: 2 cores of an AMD Zen 3
    source: Ansell et al. (2019), Table 1
    rows:
      - [predictor, weighted, 63.0, "59.8 [57.2, 62.4]", "60.5, 58.3, 60.7", 67.4, 61.2]
      - [predictor, dot, 57.6, "57.9 [55.3, 60.4]", "57.6, 57.5, 58.5", 60.2, 59.1]
      - [predictor, cosine, 58.5, "58.6 [56.0, 61.1]", "58.3, 58.4, 59.0", 60.5, 59.1]
      - [hidden, weighted, 57.6, "55.1 [52.5, 57.7]", "55.1, 54.4, 55.7", 54.1, 53.1]
      - [hidden, cosine, 57.1, "53.9 [51.2, 56.5]", "53.8, 54.1, 53.7", 55.2, 54.9]
