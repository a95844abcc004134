# Candidates for Table 9's methods, scored on validation tasks.
tasks: [sinusoid]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  eval.split: validation
  train.validate_every: 0
  log.snapshot_every: 0
  train.rate: 0.01
  algo.inner_rate: 0.01
  algo.inner_clip: null
  train.iterations: 3000
  train.decay_iterations: 3000
methods:
  maml: {algo: maml}
  mmaml: {algo: mmaml}
  mamlpp: {algo: mamlpp}
  warp: {algo: warp}
  l2f: {algo: l2f}
  warp_l2f: {algo: warp_l2f}
variants:
  base: {}
  rate 0.003: {train.rate: 0.003}
  rate 0.03: {train.rate: 0.03}
  inner_rate 0.003: {algo.inner_rate: 0.003}
  inner_clip 10.0: {algo.inner_clip: 10.0}
