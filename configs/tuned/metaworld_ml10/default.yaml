# @package _global_
# The evaluation is Meta-World's own. The rest is not tuned.
algo:
  inner_rate: null
policy:
  hidden: [64, 64]
  initial_std: 0.5
  observations: running
train:
  iterations: 60
  tasks: 10
  episodes: 4
  validate_every: 0
eval:
  steps: 1
  tasks: 200
  episodes: 10
  deterministic_episodes: 3
advantage:
  discount: 0.95
  gae_lambda: 0.9
trpo:
  max_kl: 0.05
