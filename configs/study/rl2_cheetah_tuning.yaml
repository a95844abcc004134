# Candidates for RL² on cheetah velocity, scored on validation tasks.
envs: [halfcheetah_vel]
seeds: [100]
settings:
  algo: rl2
  algo.rate: 0.003
  algo.decay_iterations: 120
  algo.sequence_length: 25
  policy.activation: relu
  policy.initial_std: 0.5
  advantage.discount: 0.97
  train.iterations: 120
  train.episodes: 2
  train.validate_every: 0
  eval: {split: validation, checkpoint: last, tasks: 200, episodes: 1}
methods:
  base: {}
  rate 0.001: {algo.rate: 0.001}
  discount 0.9: {advantage.discount: 0.9}
