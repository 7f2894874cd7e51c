# Online if you are logged in, else offline.
name: wandb
