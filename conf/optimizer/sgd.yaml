# Plain SGD, for the embedding matrices too.
_target_: optimizers:sgd
name: sgd
