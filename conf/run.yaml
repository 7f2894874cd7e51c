# What every command shares. docs/reference.md explains each key.
defaults:
  - override hydra/callbacks: wicexp
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run_dir: runs/${now:%Y-%m-%d_%H-%M-%S_%f}
seed: 0
data_dir: ${oc.env:WICEXP_DATA,null}
cache_dir: ${oc.env:WICEXP_CACHE,null}
offline: ${oc.env:WICEXP_OFFLINE,false}
report: true
optimized_metric: null

state: all
similarity: all
C: auto

# wicexp writes the run folder itself, after checking that it holds no other run.
hydra:
  run:
    dir: .
  sweep:
    dir: ${run_dir}
  output_subdir: null
  job:
    chdir: false
