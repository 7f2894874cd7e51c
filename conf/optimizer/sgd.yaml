# Plain SGD, for the word tables too.
_target_: wicexp.training.optimizer.TableSgd
name: sgd
