# scripts/tune.py config=THIS algo=NAME chose the settings of each method in study/ant_dir.yaml.
env: ant_dir
tuned: none
seed: 31
algo.contrast: 0.3
policy.hidden: [64, 64]
train: {iterations: 70, tasks: 4, episodes: 20, validate_every: 70, validation_tasks: 6}
advantage.gae_lambda: 0.92
trpo: {hessian_fraction: 0.1, cg_iterations: 20, max_kl: 0.1}
tune:
  trials: 5
  prune: false
  space:
    advantage.discount: [0.94, 0.99]
    algo.inner_rate: [0.01, 0.3]
    policy.initial_std: [0.4, 0.9]
