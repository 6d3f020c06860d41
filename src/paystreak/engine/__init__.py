"""The search and its upkeep. Kernels see integers only: no labels, no times, no tables."""
