"""Networks as functions of weights that have a task axis."""
