# scripts/tune.py config=THIS algo=NAME chose tuned/nav2d/NAME.yaml, for maml and for l2f.
env: nav2d
tuned: none
seed: 31
policy.hidden: [64, 64]
train: {iterations: 40, validation_tasks: 60}
trpo.hessian_fraction: 0.1
tune:
  trials: 8
  prune: false
  space:
    algo.inner_rate: [0.02, 1.0]
    trpo.max_kl: [0.005, 0.1]
