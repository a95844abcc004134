# MAML's own sinusoids.
tasks: [sinusoid_maml]
seeds: [1, 2, 3]
settings:
  eval.checkpoint: last
  eval.backtrack: false
methods:
  maml: {algo: maml}
