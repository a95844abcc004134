# Inner rates on two sources, scored on validation tasks. Needs task.root.
tasks: [meta_dataset]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  eval.split: validation
  train.validate_every: 0
  log.snapshot_every: 0
  task.sources: [cifar100, omniglot]
  eval.tasks: 20
  train.iterations: 80
  train.decay_iterations: 80
methods:
  fomaml at 0.1: {algo: fomaml, algo.inner_rate: 0.1}
  fomaml_l2f at 0.1: {algo: fomaml_l2f, algo.inner_rate: 0.1}
  fomaml at 0.02: {algo: fomaml, algo.inner_rate: 0.02}
  fomaml_l2f at 0.02: {algo: fomaml_l2f, algo.inner_rate: 0.02}
  proto_maml at 0.02: {algo: proto_maml, algo.inner_rate: 0.02}
  proto_maml_l2f at 0.02: {algo: proto_maml_l2f, algo.inner_rate: 0.02}
  proto_maml at 0.002: {algo: proto_maml, algo.inner_rate: 0.002}
  proto_maml_l2f at 0.002: {algo: proto_maml_l2f, algo.inner_rate: 0.002}
