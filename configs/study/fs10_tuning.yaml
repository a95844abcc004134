# Candidates for FS10 in MuJoCo, scored on new placements of the training tasks.
envs: [fs10_mujoco]
seeds: [0]
settings:
  algo.inner_rate: 0.03
  advantage: {discount: 0.95, gae_lambda: 0.9}
  trpo.max_kl: 0.02
  policy: {initial_std: 0.5, observations: running}
  train: {iterations: 40, tasks: 10, episodes: 20, validate_every: 0}
  eval: {split: validation, tasks: 30, episodes: 40, steps: 1, checkpoint: last}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
variants:
  base: {}
  inner_rate 0.1: {algo.inner_rate: 0.1}
  max_kl 0.05: {trpo.max_kl: 0.05}
  gae_lambda 0.7: {advantage.gae_lambda: 0.7}
  max_kl 0.05, 60 iterations:
    {train.iterations: 60, trpo.max_kl: 0.05, eval.tasks: 40}
  max_kl 0.05, 100 iterations:
    {train.iterations: 100, trpo.max_kl: 0.05, eval.tasks: 40}
  max_kl 0.05, scaled, 60 iterations:
    {train.iterations: 60, trpo.max_kl: 0.05, eval.tasks: 40, policy.observations: scaled}
  max_kl 0.05, scaled, 100 iterations:
    {train.iterations: 100, trpo.max_kl: 0.05, eval.tasks: 40, policy.observations: scaled}
  max_kl 0.05, scaled, inner_rate 0.1, 60 iterations:
    {train.iterations: 60, trpo.max_kl: 0.05, eval.tasks: 40, policy.observations: scaled,
     algo.inner_rate: 0.1}
  max_kl 0.05, scaled, inner_rate 0.1, 100 iterations:
    {train.iterations: 100, trpo.max_kl: 0.05, eval.tasks: 40, policy.observations: scaled,
     algo.inner_rate: 0.1}
