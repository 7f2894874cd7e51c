columns: [Model, Learned senses from, WiC, Usim, RAW-C, SCWS, WSD, WSD with prior, Substitution, DWUG]
groups:
  - command: |
      wicexp score test.data.txt --grain fine
      wicexp evaluate 'task=[usim,raw_c]'
      wicexp evaluate task=wsd task.prior=true
      wicexp evaluate 'task=[scws,lexsub,dwug]' precision=int8
    commit: a84f55f for WSD, 61b09f0 for DWUG, and e4571b1 for the rest
    hardware: 2 cores of an AMD Zen 3
    rows:
      - [The default model, SemCor and glosses, 70.9, 0.77, 0.76, 0.74, "", 77.5, 55.1, 0.73]
  - command: |
      wicexp train experiment=sense_tune task=none run_dir=runs/head
      wicexp evaluate model_dir=runs/head task=suite precision=int8 similarity=cosine
      wicexp evaluate model_dir=runs/head task=wsd precision=int8 task.prior=true
    commit: 5d73382, and 248725a for the prior
    hardware: 2 cores of an AMD Zen 4
    rows:
      - ["RoBERTa-base, frozen, with a head", SemCor and glosses, 70.4, 0.75, 0.74, 0.72, 75.6, 77.1, 53.8, 0.71]
  - command: |
      wicexp train experiment=distil teacher=runs/head data=wikipedia_books run_dir=runs/student
      wicexp evaluate model_dir=runs/student task=suite precision=int8 similarity=cosine
    commit: 6636946
    hardware: 2 cores of an Intel Emerald Rapids
    rows:
      - ["MiniLM, distilled", SemCor and a teacher, 65.4, 0.66, 0.69, 0.73, 72.5, "", 49.2, 0.65]
  - command: |
      wicexp train experiment=best_scratch run_dir=runs/scratch
      wicexp train experiment=sense_tune model_dir=runs/scratch task=suite
    commit: 3ca620b
    hardware: 2 cores of an AMD Zen 5
    rows:
      - ["biLM, sense-tuned", SemCor and glosses, 56.3, 0.37, 0.54, 0.67, 67.5, "", 39.9, 0.52]
  - command: |
      wicexp evaluate task=suite model_dir=hf:google-bert/bert-base-uncased precision=int8 state=layer8 similarity=cosine
      wicexp evaluate task=suite model_dir=hf:sentence-transformers/all-MiniLM-L6-v2 precision=int8 similarity=cosine
      wicexp evaluate task=suite model_dir=runs/scratch state=predictor similarity=weighted
      wicexp evaluate task=suite model_dir=runs/scratch state=hidden similarity=weighted
      wicexp train data=wikipedia_books task=none model=word2vec trainer.max_epochs=1 run_dir=runs/word2vec
      wicexp evaluate task=suite model_dir=runs/word2vec
      wicexp train data=wikipedia_books task=none trainer.max_steps=0 run_dir=runs/untrained
      wicexp evaluate task=suite model_dir=runs/untrained state=predictor similarity=weighted
    commit: 9594493
    hardware: 2 cores of an AMD Zen 5
    rows:
      - ["BERT-base, layer 8", Nothing, 64.9, 0.54, 0.63, 0.68, 72.9, "", 56.9, 0.53]
      - ["MiniLM, layer 3", Nothing, 56.9, 0.18, 0.34, 0.70, 67.2, "", 47.7, 0.25]
      - ["biLM, predictor state", Nothing, 58.3, 0.17, 0.28, 0.31, 66.9, "", 44.4, 0.26]
      - ["biLM, hidden state", Nothing, 57.6, 0.13, 0.20, 0.43, 62.1, "", 37.7, 0.34]
      - ["word2vec, the context's mean", Nothing, 56.9, 0.11, 0.23, 0.25, 63.9, "", 33.6, 0.46]
      - ["*Untrained biLM*", Nothing, 57.1, -0.01, 0.02, 0.08, 58.8, "", 30.6, 0.15]
      - ["*Word overlap, or the first sense*", "", 54.9, 0.04, -0.01, 0.12, 65.2, "", "", 0.31]
      - ["*Widest 95% margin, ±*", "", 2.7, 0.15, 0.11, 0.05, 1.2, 1.2, 2.6, 0.33]
  - source: |
      T5-11B: Raffel et al. (2020). MirrorWiC on DeBERTa: its README. BERT: Trott and Bergen (2021). ConSeC: its README.
      XLNet with embeddings: LexSubGen's README. XL-LEXEME: Periti and Tahmasebi (2024).
    rows:
      - ["*Best published*", See below, 76.9, 0.63, 0.58, "", "", 82.0, 59.6, 0.89]
      - ["*Published system*", "", T5-11B, MirrorWiC, BERT, "", "", ConSeC, XLNet, XL-LEXEME]
      - ["*It learned senses from*", "", WiC, Nothing, Nothing, "", "", SemCor, Nothing, Labelled pairs]
