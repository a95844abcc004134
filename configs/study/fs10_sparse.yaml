# FS10 in MuJoCo, with RLBench's sparse rewards.
envs: [fs10_mujoco]
settings: {env.reward: sparse, eval.checkpoint: last}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
