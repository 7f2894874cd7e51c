columns: [Claim, Gain of predictor + weighted, Corrected p, Here]
groups:
  - command: |
      wicexp train task=none trainer.max_time=00:00:15:00 data=wikipedia_books model.objective=separate run_dir=runs/separate
      wicexp train task=none trainer.max_time=00:00:15:00 data=wikipedia run_dir=runs/wiki
      wicexp sweep 'model_dir=[runs/joint/0,runs/joint/1,runs/joint/2,runs/separate,runs/wiki]' run_dir=runs/study
      wicexp report runs/study --compare A B ...
    commit: d986e89
    hardware: 2 cores of an AMD Zen 3
    rows:
      - [It beats the hidden state, "+4.8 [+2.4, +7.2]", 0.0008, Holds]
      - [It beats the cosine, "+1.3 [-0.9, +3.4]", 0.52, Within noise]
      - [It beats the dot product, "+2.0 [-0.2, +4.1]", 0.23, Within noise]
      - [Books help, "+3.1 [+0.8, +5.5]", 0.052, Within noise]
      - [The joint objective helps, "-2.3 [-4.6, -0.1]", 0.18, No sign of it]
      - ["*It beats the untrained network*", "+4.3 [+2.2, +6.5]", 0.0008, Holds]
      - ["*It beats word overlap*", "+5.0 [+2.0, +8.0]", 0.007, Holds]
      - ["*It beats averaged word vectors*", "+0.9 [-1.5, +3.3]", 0.52, Within noise]
