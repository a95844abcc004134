# Dask workers: a cluster on 127.0.0.1, or the one at rollouts.address.
name: dask
