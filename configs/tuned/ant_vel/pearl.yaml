# @package _global_
# Close to the cheetah's, and tried on validation tasks.
algo:
  reads_changes: true
  kl_weight: 0.001
  context_steps: 24
  target_entropy: -0.5
  entropy_fall: 1
  action_penalty: 0.04
