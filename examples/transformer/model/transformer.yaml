_target_: masked_transformer.MaskedTransformer
width: 128
layers: 2
heads: 4
mask_rate: 0.15
lr: 0.002
