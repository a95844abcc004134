# FS10 in MuJoCo: three starts, each adapted by the same steps on the same number of episodes.
envs: [fs10_mujoco]
seeds: [1, 2, 3]
settings: {eval.controls: false}
methods:
  L2F: {algo: l2f}
  multi-task: {algo: pretrain}
  from scratch: {algo: random}
tests:
  demonstrations: {eval.demonstrations: 5, eval.steps: 2, eval.tasks: 10}
