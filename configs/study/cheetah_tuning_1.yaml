# Candidates for both cheetahs, scored on validation tasks.
envs: [halfcheetah_vel, halfcheetah_dir]
seeds: [0]
settings:
  algo.replay: actions
  algo.inner_rate: 0.3
  train.iterations: 50
  train.tasks: 20
  train.episodes: 10
  train.validate_every: 0
  advantage.gae_lambda: 0.9
  trpo.max_kl: 0.02
  policy.observations: scaled
  policy.initial_std: 1.0
  eval: {split: validation, tasks: 40, episodes: 20, steps: 1}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
variants:
  base: {}
  inner_rate 0.1: {algo.inner_rate: 0.1}
  max_kl 0.05: {trpo.max_kl: 0.05}
  initial_std 0.5: {policy.initial_std: 0.5}
  initial_std 0.5, observations running: {policy.initial_std: 0.5, policy.observations: running}
  initial_std 0.5, tasks 10, iterations 100: {policy.initial_std: 0.5, train.tasks: 10, train.iterations: 100}
