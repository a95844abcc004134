# @package _global_
# RL²'s settings.
defaults: [/tuned/ant_vel/rl2, _self_]
algo:
  belief_steps: 4
