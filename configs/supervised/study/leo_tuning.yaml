# Candidates for LEO, scored on validation tasks. Needs task.root, as leo does.
tasks: [embeddings]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.split: validation
  train.validate_every: 0
  log.snapshot_every: 0
  train.rate: 0.001
  eval.tasks: 600
  train.iterations: 400
  train.decay_iterations: 400
methods:
  leo: {algo: leo}
  leo_l2f: {algo: leo_l2f}
variants:
  base: {}
  rate 0.003: {train.rate: 0.003}
  inner_rate 1.0: {algo.inner_rate: 1.0}
  leo.dropout 0.1: {algo.leo.dropout: 0.1}
