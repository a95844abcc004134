# CIFAR-FS, with the weights that were best on validation. Needs task.root.
tasks: [cifar_fs]
seeds: [0]
settings:
  eval.checkpoint: best_validation
  train.validation_tasks: 300
  train.iterations: 3500
  train.decay_iterations: 3500
methods:
  l2f: {algo: l2f}
  maml: {algo: maml}
