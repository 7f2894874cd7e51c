# A convolutional classifier over the frozen encoder: on IMDB, or on the table of text and label in task.path.
name: imdb
url: null
widths: [3, 4, 5]
filters: 100
dropout: 0.5
lr: 0.002
lr_decay: 0.7
batch_size: 50
epochs: 10
patience: 2
