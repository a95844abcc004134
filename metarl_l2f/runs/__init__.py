"""Run folders, checkpoints and metrics. Nothing here knows what is being trained."""
