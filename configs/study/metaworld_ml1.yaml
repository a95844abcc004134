# Meta-World's ML1 by its own protocol, for its own two million steps.
envs:
  ML1 reach: {env: metaworld_ml1, env.task: reach-v3}
  ML1 push: {env: metaworld_ml1, env.task: push-v3}
seeds: [1]
settings: {eval.controls: false}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
  RL²: {algo: rl2}
