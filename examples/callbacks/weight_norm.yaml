# wicexp train --config-dir examples callbacks=weight_norm
weight_norm:
  _target_: weight_norm.WeightNorm
  prefix: network.layers
