# @package _global_
# First-order MAML with a head that starts from the class prototypes.
algo:
  name: proto_maml
  first_order: true
  prototype_head: true
  inner_steps: 1
  inner_rate: 0.002
