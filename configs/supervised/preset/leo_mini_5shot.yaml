# @package _global_
# LEO's settings for miniImageNet at 5 shots.
defaults: [leo_mini_1shot, _self_]
task:
  shots: 5
algo:
  leo: {kl: 0.466, drift: 2.66e-7, orthogonality: 1.52e-3, dropout: 0.3}
train:
  rate: 4.10e-4
  weight_decay: 8.54e-9
