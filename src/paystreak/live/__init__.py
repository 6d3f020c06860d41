"""Running for months, and past one machine: live sources, checkpoints and the cluster."""
