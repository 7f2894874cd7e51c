# Adam, with row-wise Adagrad for the embedding matrices.
_target_: optimizers:adam
name: adam
