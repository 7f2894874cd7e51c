excerpt_of: leaderboard
columns: [Model, Learned senses from, WiC, Usim, RAW-C, WSD, WSD with prior]
rows:
  - The default model
  - MiniLM, distilled
  - BERT-base, layer 8
  - biLM, predictor state
  - "*Best published*"
  - "*It learned senses from*"
