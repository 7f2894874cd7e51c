# Local files only.
name: none
