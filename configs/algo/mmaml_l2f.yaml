# @package _global_
# Multimodal MAML with L2F.
defaults: [mmaml, _self_]
algo:
  name: mmaml_l2f
  attenuation: task
  # With two, nothing trains the return after the first, which overshoots.
  inner_steps: 1
