# Longer runs with smaller steps on cheetah velocity, scored on validation tasks.
envs: [halfcheetah_vel]
seeds: [0]
settings:
  algo.replay: actions
  algo.inner_rate: 0.1
  train.iterations: 100
  train.tasks: 20
  train.episodes: 10
  train.validate_every: 0
  advantage.gae_lambda: 0.9
  trpo.max_kl: 0.02
  policy.observations: running
  policy.initial_std: 0.5
  eval: {split: validation, tasks: 40, episodes: 20, steps: 1}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
variants:
  base: {}
  gae_lambda 0.98: {advantage.gae_lambda: 0.98}
