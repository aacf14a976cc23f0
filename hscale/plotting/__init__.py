"""Plots of arrays with labels. Matplotlib is imported only when one is drawn."""
