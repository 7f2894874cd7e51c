columns: [Features for IMDB sentiment, Pretrained on, Our accuracy, Theirs]
groups:
  - command: |
      wicexp train experiment=elmo_ptb run_dir=runs/elmo
      wicexp train model=word2vec data=ptb task=none run_dir=runs/word2vec
      wicexp evaluate -m model_dir=runs/elmo,runs/word2vec task=imdb
    commit: 0b907f1
    hardware: 2 cores of an AMD Zen 3
    source: Shaarad and Sachan (2019)
    rows:
      - [ELMo, Penn Treebank, "87.9 [87.4, 88.3]", 79.3]
      - [word2vec, Penn Treebank, "86.8 [86.4, 87.2]", 83.4]
      - ["*tf-idf of words and word pairs*", "", "90.8 [90.4, 91.1]", ""]
  - command: |
      wicexp train experiment=elmo_ptb trainer.max_steps=0 run_dir=runs/untrained
      wicexp evaluate model_dir=runs/untrained task=imdb
    commit: 0b907f1
    hardware: 1 NVIDIA H200
    rows:
      - ["*Untrained ELMo*", "", "86.9 [86.5, 87.3]", ""]
  - command: |
      wicexp train data=wikipedia_books task=none model=bilm_char trainer.max_time=00:00:25:00 run_dir=runs/elmo-wiki
      wicexp train data=wikipedia_books task=none model=word2vec trainer.max_epochs=1 run_dir=runs/word2vec-wiki
      wicexp evaluate -m model_dir=runs/elmo-wiki,runs/word2vec-wiki task=imdb
    commit: 1869f50
    hardware: 2 cores of an AMD Zen 3
    rows:
      - [ELMo, Wikipedia and novels, "88.3 [87.9, 88.7]", ""]
      - [word2vec, Wikipedia and novels, "89.3 [88.9, 89.7]", ""]
