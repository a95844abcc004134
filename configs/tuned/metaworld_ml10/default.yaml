# @package _global_
# Meta-World's ten episodes of adaptation, as two steps. Nothing here is tuned.
algo:
  inner_rate: null
policy:
  hidden: [64, 64]
  initial_std: 0.5
  observations: running
train:
  iterations: 100
  tasks: 10
  episodes: 5
  validate_every: 0
eval:
  steps: 2
  tasks: 200
  episodes: 5
  deterministic_episodes: 3
advantage:
  discount: 0.95
  gae_lambda: 0.9
trpo:
  max_kl: 0.05
