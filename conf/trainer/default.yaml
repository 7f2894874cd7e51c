accelerator: auto
strategy: auto
devices: 1
num_nodes: 1
precision: auto
kernel: auto
# If none of these four limits is set, training runs for one epoch (three on the sample corpus).
max_steps: null
max_epochs: null
max_time: null
max_tokens: null
accumulate_grad_batches: 1
gradient_clip_val: auto  # 1.0, but no clipping for a module with its own optimiser.
val_check_interval: auto  # Every 2,000 steps. A model of your own also validates after each epoch.
limit_val_batches: null
log_every_n_steps: 20
enable_progress_bar: true
deterministic: false
detect_anomaly: false
profiler: null
