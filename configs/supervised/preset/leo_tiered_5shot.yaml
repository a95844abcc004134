# @package _global_
# LEO's settings for tieredImageNet at 5 shots.
defaults: [leo_mini_1shot, _self_]
task:
  shots: 5
algo:
  leo: {kl: 1.62, drift: 2.67e-5, orthogonality: 2.48e-2, dropout: 0.415}
train:
  rate: 6.11e-4
  weight_decay: 1.69e-10
