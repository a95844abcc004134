# FS10 in MuJoCo, with its default settings.
envs: [fs10_mujoco]
seeds: [1, 2, 3]
settings: {eval.checkpoint: last}
methods:
  L2F, two batches: {algo: l2f_resample}
  MAML: {algo: maml}
