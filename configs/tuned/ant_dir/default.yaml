# @package _global_
# Small batches and long steps, chosen for L2F's time to a result: see docs/results.md.
algo:
  inner_rate: 0.3
  replay: noise
policy:
  initial_std: 0.5
  observations: running
train:
  iterations: 600
  tasks: 8
  episodes: 10
  validate_every: 50
advantage:
  discount: 0.96
  gae_lambda: 0.9
trpo:
  max_kl: 0.04
  hessian_fraction: 0.1
