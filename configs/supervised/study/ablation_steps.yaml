# L2F's Table 4: the number of inner steps.
tasks: [sinusoid]
seeds: [1, 2, 3]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  algo.inner_rate: 0.01
  algo.inner_clip: 10.0
  train.iterations: 3000
  train.decay_iterations: 3000
methods:
  l2f: {algo: l2f}
  maml: {algo: maml}
variants:
  inner_steps 1: {algo.inner_steps: 1}
  inner_steps 3: {algo.inner_steps: 3}
  inner_steps 5: {algo.inner_steps: 5}
