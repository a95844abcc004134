"""From keys and YAML files to validated settings. Hydra is used here and nowhere else."""
