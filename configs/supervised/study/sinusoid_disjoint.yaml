# Sinusoids whose test ranges are not those of training. l2f_static is L2F that cannot read the task.
tasks: [sinusoid_disjoint]
seeds: [1, 2, 3, 4, 5]
settings:
  eval.checkpoint: last
  eval.steps: 1
methods:
  l2f: {algo: l2f}
  l2f_static: {algo: l2f_static, algo.inner_rate: 0.003}
  maml: {algo: maml}
