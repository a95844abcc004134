# Candidates with 20 episodes on cheetah velocity, scored on validation tasks.
envs: [halfcheetah_vel]
seeds: [4, 5]
settings:
  algo.replay: actions
  algo.inner_rate: 0.03
  train.iterations: 100
  train.tasks: 20
  train.episodes: 20
  train.validate_every: 0
  advantage.gae_lambda: 0.98
  trpo.max_kl: 0.02
  policy.observations: running
  policy.initial_std: 0.25
  eval: {split: validation, tasks: 200, episodes: 20, steps: 1}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
variants:
  base: {}
  inner_rate 0.06: {algo.inner_rate: 0.06}
  max_kl 0.05: {trpo.max_kl: 0.05}
  initial_std 0.15: {policy.initial_std: 0.15}
  gae_lambda 0.95: {advantage.gae_lambda: 0.95}
