# L2F against MAML with the same steps, MAML with the same episodes, and one attenuation for all tasks.
envs: [nav2d]
seeds: [1, 2, 3]
settings: {algo.transform: sigmoid, eval.checkpoint: last}
methods:
  MAML: {algo: maml}
  L2F: {algo: l2f}
  L2F with a probe: {algo: l2f_probe}
  MAML, twice the episodes: {algo: maml, train.episodes: 40, eval.episodes: 80}
  one γ for all tasks: {algo: l2f_static}
