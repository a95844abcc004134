# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  latent: 3
  context_steps: 24
  batch: 16
  return_steps: 5
  updates: 250
  target_rate: 0.02
eval:
  episodes: 4
advantage:
  discount: 0.96
