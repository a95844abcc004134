# FS10 in MuJoCo, with RLBench's sparse rewards.
envs: [fs10_mujoco]
settings: {env.reward: sparse, eval.checkpoint: last}
methods:
  L2F, two batches: {algo: l2f_resample}
  MAML: {algo: maml}
