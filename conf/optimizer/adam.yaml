# Adam, with row-wise Adagrad for the word tables.
_target_: wicexp.training.optimizer.TableAdam
name: adam
