# Batches for L2F on Omniglot that train for about the same time, scored on validation tasks.
# Needs task.root.
tasks: [omniglot]
seeds: [100]
settings:
  algo: l2f
  train: {rate: 0.01, validate_every: 0}
  log.snapshot_every: 0
  eval: {split: validation, checkpoint: last, tasks: 500, queries: 5, steps: 1}
methods:
  4 tasks of 5 queries: {train.tasks: 4, task.queries: 5, train.iterations: 600}
  2 tasks of 5: {train.tasks: 2, task.queries: 5, train.iterations: 1100}
  2 tasks of 12: {train.tasks: 2, task.queries: 12, train.iterations: 850}
  2 tasks of 5, inner rate 0.1:
    {train.tasks: 2, task.queries: 5, train.iterations: 1100, algo.inner_rate: 0.1}
