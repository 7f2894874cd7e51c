columns: [Encoder, Fitted on WiC, Test, Seeds]
groups:
  - source: Ansell et al. (2019)
    rows:
      - ["*Their biLM, with BookCorpus*", The weighted similarity, 62.4, ""]
  - command: |
      wicexp train -m experiment=best_scratch seed=0,1,2 run_dir=runs/scratch
      wicexp evaluate -m model_dir=runs/scratch/0,runs/scratch/1,runs/scratch/2 state=predictor similarity=weighted
    commit: 7827f8e
    hardware: 1 NVIDIA H200
    rows:
      - ["Our biLM, after 32 million tokens", The weighted similarity, 59.9, Mean of three]
      - [The same networks, "Our classifier, `best`", "64.7 [62.2, 67.2]", "65.3, 64.4, 64.4"]
  - command: wicexp evaluate model_dir=hf:google-bert/bert-base-uncased similarity=best
    commit: 7827f8e
    hardware: 2 cores of an AMD Zen 3
    rows:
      - ["BERT-base, frozen", "Our classifier, `best`", "70.4 [68.0, 72.8]", ""]
  - command: wicexp train -m experiment=finetune_wic seed=0,1,2
    commit: 7827f8e
    hardware: 1 NVIDIA H200
    rows:
      - [BERT-base, The whole network, "70.7 [68.3, 73.1]", "71.3, 70.4, 70.6"]
  - source: Pilehvar and Camacho-Collados (2019)
    rows:
      - ["*BERT-large, frozen, published*", Only a threshold, 65.5, ""]
