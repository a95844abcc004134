# @package _global_
# LEO's settings for tieredImageNet at 1 shot.
defaults: [leo_mini_1shot, _self_]
task:
  shots: 1
algo:
  leo: {kl: 2.03e-3, drift: 8.30e-5, orthogonality: 5.45e-3, dropout: 0.475}
train:
  rate: 8.66e-4
  weight_decay: 4.15e-10
