"""The commands: settings in, short errors out. Hydra is used here and nowhere else."""
