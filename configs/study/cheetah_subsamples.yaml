# Shorter runs with a thinner update on cheetah velocity, to set beside those of cheetahs.
envs: [halfcheetah_vel]
seeds: [1, 2, 3]
settings:
  train.iterations: 130
  trpo: {cg_iterations: 7, fisher_fraction: 0.025, hessian_fraction: 0.1}
  eval.checkpoint: last
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
