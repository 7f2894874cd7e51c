# What every command shares. docs/configuration.md explains each key.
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

# wicexp writes the run folder itself, and only after checking whose it is.
hydra:
  run:
    dir: .
  sweep:
    dir: ${run_dir}
  output_subdir: null
  callbacks:
    wicexp:
      _target_: wicexp.cli.multirun.MultirunStart
  job:
    chdir: false
  help:
    template: |
      Give settings as key=value. With -m, each combination of key=a,b,... is a job of its own.

      Choose one of each, as in task=wic:
      $APP_CONFIG_GROUPS
      The settings, as they stand with the arguments given:
      $CONFIG
