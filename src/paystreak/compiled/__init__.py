"""What kernels are written with: two decorators, records, and a few machine instructions."""
