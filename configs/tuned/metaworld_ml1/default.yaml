# @package _global_
# Meta-World's ten episodes of adaptation, as five steps. Chosen on reach-v3: see docs/results.md.
algo:
  inner_rate: null
policy:
  hidden: [64, 64]
  initial_std: 0.5
  observations: running
train:
  iterations: 63
  tasks: 8
  episodes: 4
  validate_every: 0
eval:
  steps: 5
  tasks: 50
  episodes: 2
  deterministic_episodes: 3
advantage:
  discount: 0.85
  gae_lambda: 0.9
trpo:
  max_kl: 0.05
