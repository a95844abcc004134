# Meta-World's ML10 by its own protocol, for five million steps: a quarter of the usual number.
envs: [metaworld_ml10]
seeds: [1]
settings: {eval.controls: false}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
  RL²: {algo: rl2}
