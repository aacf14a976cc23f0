"""The density of one column, given one or two others."""
