# L2F's Table 9.
tasks: [sinusoid]
seeds: [1, 2, 3]
settings:
  eval.checkpoint: last
  eval.backtrack: false
methods:
  maml: {algo: maml}
  mmaml: {algo: mmaml}
  mamlpp: {algo: mamlpp}
  warp: {algo: warp}
  l2f: {algo: l2f}
  warp_l2f: {algo: warp_l2f}
