"""Files, text streams, rows of tables, and downloads."""
