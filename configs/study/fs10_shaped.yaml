# FS10 in MuJoCo, with its default settings.
envs: [fs10_mujoco]
seeds: [1, 2, 3]
settings: {eval.checkpoint: last}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
