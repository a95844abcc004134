# @package _global_
# FS10's fifteen manipulation tasks in our own MuJoCo scenes.
defaults: [/tuned/fs10_mujoco/default, _self_]
env:
  name: fs10_mujoco
