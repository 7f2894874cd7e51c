# Your own corpus in data.path: a file, a folder or a glob.
name: text
