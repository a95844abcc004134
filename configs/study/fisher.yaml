# The Fisher subsample against exact products.
envs: [nav2d]
seeds: [1, 2, 3]
settings: {algo.transform: sigmoid, eval.tasks: 400, eval.checkpoint: last}
methods:
  L2F, two batches: {algo: l2f_resample}
  MAML: {algo: maml, tuned: none}
  MAML, exact: {algo: maml, tuned: none, trpo.fisher_fraction: 1}
