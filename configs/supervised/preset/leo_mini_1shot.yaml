# @package _global_
# LEO's settings for miniImageNet at 1 shot.
task:
  shots: 1
algo:
  inner_rate: 0.001
  leo: {kl: 0.756, drift: 5.76e-6, orthogonality: 0.188, dropout: 0.308}
train:
  rate: 2.74e-4
  weight_decay: 3.62e-10
  iterations: 100000
  decay_iterations: 0
  validate_every: 1000
eval:
  checkpoint: best_validation
