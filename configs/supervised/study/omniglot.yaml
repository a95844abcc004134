# Omniglot, 5-way 1-shot. Needs task.root.
tasks: [omniglot]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
methods:
  l2f: {algo: l2f}
  maml: {algo: maml}
  maml, 12,000 iterations: {algo: maml, train.iterations: 12000, train.decay_iterations: 12000}
  l2f, first 300: {algo: l2f, train.iterations: 300, train.decay_iterations: 12000}
  maml, first 300: {algo: maml, train.iterations: 300, train.decay_iterations: 30000}
tests:
  one query a class: {eval.queries: 1, eval.tasks: 1000}
  inductive batch norm: {model.batch_norm: inductive, eval.tasks: 1000}
