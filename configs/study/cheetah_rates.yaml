# Cheetah velocity at the default inner rate, and at the one that tuning's other candidates have.
envs: [halfcheetah_vel]
seeds: [1, 2, 3]
settings: {eval.checkpoint: last}
methods:
  L2F at 0.06: {algo: l2f, algo.inner_rate: 0.06}
  MAML at 0.06: {algo: maml, algo.inner_rate: 0.06}
  L2F at 0.03: {algo: l2f, algo.inner_rate: 0.03}
  MAML at 0.03: {algo: maml, algo.inner_rate: 0.03}
