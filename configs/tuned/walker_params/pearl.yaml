# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md. Only its dynamics vary.
algo:
  reads_changes: true
  updates: 350
  return_steps: 5
  entropy_fall: 0.7
  action_penalty: 0.02
train:
  tasks: 16
  validate_every: 0
advantage:
  discount: 0.99
