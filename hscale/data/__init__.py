"""Users' columns and tables as arrays: units, dates, chunks and their summaries."""
