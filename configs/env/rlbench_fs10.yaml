# @package _global_
# RLBench's FS10-V1, with sparse rewards. Needs CoppeliaSim.
defaults: [/tuned/rlbench_fs10/default, _self_]
env:
  name: rlbench_fs10
