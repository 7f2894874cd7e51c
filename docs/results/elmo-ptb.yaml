columns: [On the Penn Treebank, Measure, Ours, Published]
groups:
  - command: wicexp train experiment=elmo_ptb
    commit: 7827f8e
    hardware: 2 cores of an AMD Zen 3
    source: Shaarad and Sachan (2019)
    rows:
      - [Their recipe, Pseudo-perplexity on validation, 54.0, About 89]
  - command: |
      wicexp train experiment=elmo_ptb model.objective=separate
      wicexp train experiment=elmo_ptb model.objective=separate optimizer.name=adam optimizer.lr=0.002 optimizer.softmax_lr=0.2 optimizer.warmup=0.02
    commit: f580c2d
    hardware: 2 cores of an AMD Zen 5
    source: Kim et al. (2016), the small model
    rows:
      - [With the separate objective, Forward perplexity on test, 158.9, ""]
      - [The same with Adam, Forward perplexity on test, 103.3, 92.3 (Kim et al.)]
