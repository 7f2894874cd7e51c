# Online if you are logged in, else offline.
_target_: loggers:wandb
name: wandb
project: ${oc.env:WANDB_PROJECT,wicexp}
entity: null
mode: auto
group: null
log_model: false
log_text: false  # Whether W&B gets the sentences of the dev items.
