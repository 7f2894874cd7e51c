"""Views of finished runs: tables for the terminal and for papers, plots, the report page, and the logs of W&B."""
