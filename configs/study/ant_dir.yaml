# L2F against MAML in short runs, tuned alike by searches/ant_dir.yaml.
envs: [ant_dir]
seeds: [101, 102, 103]
settings:
  tuned: none
  algo.replay: noise
  algo.contrast: 0.3
  policy.hidden: [64, 64]
  train: {iterations: 200, tasks: 4, episodes: 20, validate_every: 0}
  advantage.gae_lambda: 0.92
  trpo: {fisher_fraction: 0.25, hessian_fraction: 0.1, cg_iterations: 20, max_kl: 0.1}
  eval: {checkpoint: last, tasks: 40, steps: 1}
methods:
  L2F: {algo: l2f, algo.inner_rate: 0.0203, advantage.discount: 0.9893, policy.initial_std: 0.468}
  MAML: {algo: maml, algo.inner_rate: 0.1, advantage.discount: 0.99, policy.initial_std: 0.5}
# From the result files of MAML's code.
published:
  ant_dir: {MAML: [8.7, 499.1]}
