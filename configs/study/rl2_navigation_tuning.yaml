# Candidates for RL² on navigation, scored on validation tasks.
envs: [nav2d]
seeds: [100]
settings:
  algo: rl2
  algo.rate: 0.001
  algo.decay_iterations: 150
  algo.sequence_length: 25
  policy.activation: relu
  policy.initial_std: 0.5
  advantage.discount: 0.97
  train.iterations: 150
  train.episodes: 2
  eval: {split: validation, checkpoint: last, tasks: 200, episodes: 5}
methods:
  base: {}
  rate 0.003: {algo.rate: 0.003}
  discount 0.9: {advantage.discount: 0.9}
  rate 0.003, discount 0.9: {algo.rate: 0.003, advantage.discount: 0.9}
