# What each part of algo=l2f is worth, in short runs that are scored on validation tasks.
envs:
  Navigation:
    {env: nav2d, algo.inner_rate: 0.1, train.iterations: 30, trpo.max_kl: 0.03, eval.tasks: 50}
  Cheetah velocity:
    env: halfcheetah_vel
    algo: {inner_rate: 0.01, replay: noise}
    policy.initial_std: 0.5
    train: {iterations: 90, tasks: 8, episodes: 8}
    advantage: {discount: 0.97, gae_lambda: 0.95}
    trpo: {max_kl: 0.05, cg_iterations: 20}
    eval.tasks: 30
seeds: [21, 22, 23]
settings:
  tuned: none
  policy.hidden: [64, 64]
  trpo.hessian_fraction: 0.1
  train.validate_every: 0
  eval: {split: validation, checkpoint: last, controls: false, steps: 2}
methods:
  L2F: {algo: l2f}
  no rewards: {algo.name: no_rewards, algo.reward_spans: 0}
  the return alone: {algo.name: return_alone, algo.reward_spans: 1}
  gradient means alone: {algo.name: means_alone, algo.embedding: means}
  narrow attenuator: {algo.name: narrow, algo.attenuator_width: null}
  no factors for units: {algo.name: no_units, algo.per_unit: false}
  deviation left alone: {algo.name: spared_std, algo.attenuate_std: false}
  one batch, weighted: {algo.name: one_batch, algo.resample: false, algo.importance_weights: true}
  before each of two steps:
    {algo.name: every_step, algo.every_step: true, algo.importance_weights: true, algo.inner_steps: 2}
  none of these: {algo: l2f_probe, algo.transform: centred}
