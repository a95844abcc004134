# Dask workers in Slurm jobs, described by rollouts.slurm.
name: slurm
timeout: 3600  # jobs wait in a queue
