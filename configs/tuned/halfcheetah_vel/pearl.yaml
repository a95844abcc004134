# @package _global_
# Chosen on validation tasks: see docs/leaderboard.md.
algo:
  reads_changes: true
  kl_weight: 0.001
  context_steps: 24
  rounds: 30
  updates: 600
  entropy_fall: 1
  action_penalty: 0.04
  decay_iterations: 170
train:
  iterations: 170
  tasks: 5
  validate_every: 10
  validation_tasks: 100
