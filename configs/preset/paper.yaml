# @package _global_
# The papers' batches, rates and raw conditioning, with exact Fisher products.
defaults:
  - override /tuned: none
  - _self_
algo:
  replay: actions
  transform: sigmoid
policy:
  observations: raw
  output_scale: 1.0
  initial_std: 1.0
advantage:
  discount: 0.99
  gae_lambda: 1.0
trpo:
  max_kl: 0.01
  fisher_fraction: 1.0
  cg_iterations: 10
eval:
  checkpoint: best_training
  baseline_kl: null
