"""A module or folder for each `algo.type`, which offers its class as `ALGORITHM`."""
