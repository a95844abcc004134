# Inner rates and noise on cheetah velocity, scored on validation tasks.
envs: [halfcheetah_vel]
seeds: [0]
settings:
  algo.replay: actions
  train.iterations: 100
  train.tasks: 20
  train.episodes: 10
  train.validate_every: 0
  advantage.gae_lambda: 0.98
  trpo.max_kl: 0.02
  policy.observations: running
  policy.initial_std: 0.5
  eval: {split: validation, tasks: 200, episodes: 20, steps: 1}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
variants:
  inner_rate 0.1: {algo.inner_rate: 0.1}
  inner_rate 0.03: {algo.inner_rate: 0.03}
  inner_rate 0.01: {algo.inner_rate: 0.01}
  inner_rate 0.03, discount 0.95: {algo.inner_rate: 0.03, advantage.discount: 0.95}
  initial_std 0.25, inner_rate 0.03: {policy.initial_std: 0.25, algo.inner_rate: 0.03}
  initial_std 0.25, inner_rate 0.01: {policy.initial_std: 0.25, algo.inner_rate: 0.01}
  initial_std 0.25, inner_rate 0.003: {policy.initial_std: 0.25, algo.inner_rate: 0.003}
  initial_std 0.25, inner_rate 0.01, cg_iterations 25: {policy.initial_std: 0.25, algo.inner_rate: 0.01, trpo.cg_iterations: 25}
  initial_std 0.25, inner_rate 0.03, episodes 20: {policy.initial_std: 0.25, algo.inner_rate: 0.03, train.episodes: 20}
