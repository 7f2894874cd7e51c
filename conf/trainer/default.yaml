accelerator: auto
strategy: auto
devices: 1
num_nodes: 1
precision: auto
# With none of these three, one epoch (three for the sample).
max_steps: null
max_epochs: null
max_time: null
accumulate_grad_batches: 1
gradient_clip_val: 1.0
val_check_interval: 1000
limit_val_batches: null
log_every_n_steps: 20
enable_progress_bar: true
deterministic: false
detect_anomaly: false
profiler: null
