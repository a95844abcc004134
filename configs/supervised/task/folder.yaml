# @package _global_
# Your own images, in a folder for each class.
defaults: [mini_imagenet, _self_]
task:
  name: folder
# A few classes are soon learned by heart, so the run watches validation closely and stops.
train:
  validate_every: 40
  validation_tasks: 50
  patience: 3
eval:
  queries: null
  tasks: 200
log:
  snapshot_every: 120
