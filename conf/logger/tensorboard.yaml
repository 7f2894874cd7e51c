# Event files in run_dir/tensorboard.
_target_: pytorch_lightning.loggers.TensorBoardLogger
name: tensorboard
version: ""
default_hp_metric: false
