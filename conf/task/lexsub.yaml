# SemEval-2007's substitutes (McCarthy and Navigli 2007), as Melamud prepared them.
_target_: wicexp.SubstitutionTask
name: lexsub
title: Substitution
downloads:
  - url: https://raw.githubusercontent.com/orenmel/lexsub/4197fccf489670fdc4e5510971f4288b9d0b1625/datasets/lst_all.xml
    sha256: 39f30c7f9dbc6f6490f3d3b0b6d0b22825fab163e6c9f4ecf2d85f3c2601bb0d
  - url: https://raw.githubusercontent.com/orenmel/lexsub/4197fccf489670fdc4e5510971f4288b9d0b1625/datasets/lst_trial.gold
    sha256: 2c661d66d0da0470531d623ab4af053c800b4825ce89e0f525cee5c148d373dd
  - url: https://raw.githubusercontent.com/orenmel/lexsub/4197fccf489670fdc4e5510971f4288b9d0b1625/datasets/lst_test.gold
    sha256: 038c987bee2c912318172bbb8706cc39276eb69201d6c9a5c8923736bb167d2d
  - url: https://raw.githubusercontent.com/orenmel/lexsub/4197fccf489670fdc4e5510971f4288b9d0b1625/datasets/lst.gold.candidates
    sha256: d7e8a198a24803639ee2207b2784079b8915ecdfef3f1524008bc257b49cd34f
published:
  - system: BERT-large
    figure: 0.544
    supervision: no sense labels
    split: trial and test together
    source: LexSubGen's README
  - system: context2vec
    figure: 0.558
    supervision: no sense labels
    split: trial and test together
    source: LexSubGen's README
  - system: XLNet with embeddings
    figure: 0.596
    supervision: no sense labels
    split: trial and test together
    source: LexSubGen's README
url: null
path: null
test: true
