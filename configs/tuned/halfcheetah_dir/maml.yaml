# @package _global_
# Chosen on validation tasks by searches/halfcheetah_dir.yaml and study/direction_tuning.yaml: see docs/results.md.
algo:
  inner_rate: 0.381
policy:
  hidden: [64, 64]
train:
  iterations: 140
  tasks: 6
  episodes: 20
advantage:
  gae_lambda: 0.9229
trpo:
  hessian_fraction: 0.1
  cg_iterations: 20
  max_kl: 0.0325
