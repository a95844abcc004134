# L2F's Table 6: the task embedding. Needs task.root.
tasks: [omniglot]
seeds: [1, 2, 3]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  eval.tasks: 600
  train.rate: 0.003
  train.iterations: 400
  train.decay_iterations: 400
methods:
  l2f: {algo: l2f}
  l2f_prototypes: {algo: l2f_prototypes}
