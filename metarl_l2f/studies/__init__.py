"""Named sets of RL runs: running what is missing, and reporting all of it."""
