# Candidates for Omniglot, scored on validation tasks. Needs task.root.
tasks: [omniglot]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  eval.split: validation
  train.validate_every: 0
  log.snapshot_every: 0
  train.tasks: 8
  task.queries: 1
  train.rate: 0.003
  algo.inner_rate: 0.4
  eval.tasks: 400
  eval.queries: 1
  train.iterations: 400
  train.decay_iterations: 400
methods:
  maml: {algo: maml}
  l2f: {algo: l2f}
variants:
  base: {}
  tasks 4, queries 5: {train.tasks: 4, task.queries: 5}
  inner_rate 0.1: {algo.inner_rate: 0.1}
  rate 0.01: {train.rate: 0.01}
  tasks 4, queries 5, inner_rate 1.0: {train.tasks: 4, task.queries: 5, algo.inner_rate: 1.0}
  tasks 4, queries 5, rate 0.01: {train.tasks: 4, task.queries: 5, train.rate: 0.01}
