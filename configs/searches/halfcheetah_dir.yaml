# scripts/tune.py config=THIS algo=NAME chose tuned/halfcheetah_dir/NAME.yaml, for maml and for l2f.
env: halfcheetah_dir
tuned: none
seed: 31
policy.hidden: [64, 64]
train: {iterations: 60, tasks: 6, episodes: 20, validate_every: 30, validation_tasks: 10}
trpo: {hessian_fraction: 0.1, cg_iterations: 20}
tune:
  trials: 7
  prune: false
  space:
    advantage.gae_lambda: [0.9, 0.98]
    algo.contrast: {choices: [0.0, 0.3]}
    algo.inner_rate: [0.01, 0.4]
    trpo.max_kl: [0.02, 0.08]
