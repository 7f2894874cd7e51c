# wicexp train --config-dir examples logger=csv
_target_: pytorch_lightning.loggers.CSVLogger
name: csv
version: ""
