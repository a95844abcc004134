# @package _global_
# Pairs of frames from videos with boxes, for a tracker.
task:
  name: videos
model:
  backbone: sdnet
  hidden: [128, 128]
algo:
  inner_rate: 0.3
train:
  iterations: 1000
  decay_iterations: null
  tasks: 4
  rate: 0.001
  clip_norm: 10.0
  validate_every: 0
eval:
  steps: 1
  tasks: 200
