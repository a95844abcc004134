# L2F against MAML in short runs, tuned alike by searches/ant_vel.yaml.
envs: [ant_vel]
seeds: [101, 102, 103]
settings:
  tuned: none
  algo.replay: noise
  policy.hidden: [64, 64]
  train: {iterations: 140, tasks: 6, episodes: 12, validate_every: 0}
  advantage.gae_lambda: 0.92
  trpo: {fisher_fraction: 0.25, hessian_fraction: 0.1, cg_iterations: 20, max_kl: 0.1}
  eval: {checkpoint: last, tasks: 40, steps: 1}
methods:
  L2F: {algo: l2f, algo.inner_rate: 0.0126, advantage.discount: 0.9854, policy.initial_std: 0.438}
  MAML: {algo: maml, algo.inner_rate: 0.1, advantage.discount: 0.99, policy.initial_std: 0.5}
# From the result files of MAML's code.
published:
  ant_vel: {MAML: [30.6, 96.7]}
