# wicexp train --config-dir examples/gru model=gru
_target_: gru_model.GruModel
width: 64
