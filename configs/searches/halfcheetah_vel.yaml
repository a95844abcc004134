# scripts/tune.py config=THIS algo=NAME chose tuned/halfcheetah_vel/NAME.yaml, for maml and for l2f.
env: halfcheetah_vel
tuned: none
seed: 31
policy.hidden: [64, 64]
train: {iterations: 80, tasks: 10, episodes: 16, validate_every: 40, validation_tasks: 30}
trpo: {hessian_fraction: 0.1, cg_iterations: 20}
tune:
  trials: 6
  prune: false
  space:
    advantage.discount: [0.96, 0.99]
    algo.inner_rate: [0.003, 0.1]
    policy.initial_std: [0.25, 0.6]
    trpo.max_kl: [0.02, 0.08]
