# @package _global_
# Submit each job to SLURM: one task and one GPU for each of trainer.devices, on trainer.num_nodes nodes.
defaults:
  - override /hydra/launcher: submitit_slurm
hydra:
  mode: MULTIRUN
  launcher:
    nodes: ${trainer.num_nodes}
    tasks_per_node: ${trainer.devices}
    gpus_per_node: ${trainer.devices}
    cpus_per_task: 4
    mem_gb: 32
    timeout_min: 1440
    max_num_timeout: 20
    signal_delay_s: 120
