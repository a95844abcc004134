"""Named sets of runs: doing what is missing, and reporting all of it."""
