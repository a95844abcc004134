# @package _global_
# L2F's settings with the 128 channels of its Warp-MAML rows.
defaults: [paper, /preset_for_task/paper/folder, _self_]
model:
  channels: 128
