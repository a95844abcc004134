# @package _global_
# A thinner update, under which MAML learns as well and L2F does not: the study cheetah_subsamples.
trpo:
  cg_iterations: 7
  fisher_fraction: 0.025
  hessian_fraction: 0.1
