# data.path, or wikipedia/ in data_dir or cache_dir.
name: wikipedia
