# L2F's Tables 5 and 7, and the other methods under the same settings.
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
  maml: {algo: maml}
  l2f_static_parameter: {algo: l2f_static_parameter}
  l2f_static_filter: {algo: l2f_static_filter}
  l2f_static: {algo: l2f_static}
  l2f_static_network: {algo: l2f_static_network}
  l2f_affine: {algo: l2f_affine}
  l2f_scale: {algo: l2f_scale}
  l2f_paper: {algo: l2f_paper}
  l2f: {algo: l2f}
  fomaml: {algo: fomaml}
  meta_sgd: {algo: meta_sgd}
  anil: {algo: anil}
  pretrain: {algo: pretrain}
  nearest_neighbour: {algo: nearest_neighbour}
