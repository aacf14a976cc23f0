"""Users' data and units: tables, summaries, windows, warps and the axes of a fit."""
