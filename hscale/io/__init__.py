"""Saved fits, and exports to other libraries."""
