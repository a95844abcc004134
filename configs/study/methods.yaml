# Every method after 60 iterations on navigation, with the same settings.
envs: [nav2d]
settings: {algo.transform: sigmoid, train.iterations: 60, eval.checkpoint: last}
methods:
  maml: {algo: maml, tuned: none}
  fomaml: {algo: fomaml}
  l2f_resample: {algo: l2f_resample}
  l2f_paper: {algo: l2f_paper}
  l2f_static: {algo: l2f_static}
  mamlpp: {algo: mamlpp}
  mamlpp_l2f: {algo: mamlpp_l2f}
  meta_sgd: {algo: meta_sgd}
  meta_sgd_l2f: {algo: meta_sgd_l2f}
  anil: {algo: anil}
  anil_l2f: {algo: anil_l2f}
  context: {algo: context}
  context_l2f: {algo: context_l2f}
  mmaml: {algo: mmaml}
  mmaml_l2f: {algo: mmaml_l2f}
  warp: {algo: warp}
  warp_l2f: {algo: warp_l2f}
  emaml: {algo: emaml}
  emaml_l2f: {algo: emaml_l2f}
  promp: {algo: promp}
  promp_l2f: {algo: promp_l2f}
# From MAML's paper and its code's result files.
published:
  nav2d:
    maml: [-40.4, -11.7, -3.3, -3.2]
    context: [-42.4, -13.9, -5.2, -3.2]
