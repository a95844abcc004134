# Longer runs of MAML on Omniglot, scored on validation tasks. Needs task.root.
tasks: [omniglot]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  eval.split: validation
  train.validate_every: 0
  log.snapshot_every: 0
  train.tasks: 4
  task.queries: 5
  eval.tasks: 400
  train.iterations: 1200
  train.decay_iterations: 1200
methods:
  maml: {algo: maml}
variants:
  inner_rate 1.0, rate 0.003: {algo.inner_rate: 1.0, train.rate: 0.003}
  inner_rate 1.0, rate 0.001: {algo.inner_rate: 1.0, train.rate: 0.001}
  inner_rate 3.0, rate 0.003: {algo.inner_rate: 3.0, train.rate: 0.003}
  inner_rate 0.4, rate 0.001: {algo.inner_rate: 0.4, train.rate: 0.001}
