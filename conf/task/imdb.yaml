# A convolutional classifier over the frozen encoder: on IMDB, or on the table of text and label in task.path.
_target_: wicexp.TextTask
name: imdb
path: null
test: true
url: null
widths: [1, 2, 3]
filters: 100
dropout: 0.3
lr: 0.005
lr_decay: 0.7
batch_size: 50
epochs: 10
patience: 2
