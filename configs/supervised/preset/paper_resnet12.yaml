# @package _global_
# L2F's settings with ResNet12, for any task of images.
defaults: [paper, /preset_for_task/paper/folder, _self_]
model:
  backbone: resnet12
