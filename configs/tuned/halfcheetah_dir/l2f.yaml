# @package _global_
# Chosen on validation tasks by searches/halfcheetah_dir.yaml and study/direction_tuning.yaml: see docs/results.md.
algo:
  contrast: 0.3
  inner_rate: 0.03
policy:
  hidden: [64, 64]
train:
  iterations: 140
  tasks: 6
  episodes: 20
advantage:
  gae_lambda: 0.9704
trpo:
  hessian_fraction: 0.1
  cg_iterations: 20
  max_kl: 0.0761
