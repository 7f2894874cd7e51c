# data.path, or books/ in data_dir or cache_dir.
name: books
