# wicexp train --config-dir examples optimizer=adamw
_target_: torch.optim.AdamW
lr: 0.005
weight_decay: 0.1
