# Sinusoids whose test ranges are not those of training.
tasks: [sinusoid_disjoint]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
methods:
  l2f: {algo: l2f}
  maml: {algo: maml}
