# The Fisher subsample against exact products.
envs: [nav2d]
seeds: [1, 2, 3]
settings: {algo.transform: sigmoid, eval.tasks: 400, eval.checkpoint: last}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
  MAML, exact: {algo: maml, trpo.fisher_fraction: 1}
