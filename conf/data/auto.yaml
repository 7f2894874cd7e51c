# data.path if given, else the Wikipedia and books in data_dir, else the sample.
name: auto
