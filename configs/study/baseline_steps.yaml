# Limits on the KL of a baseline's steps, scored on validation tasks.
envs: [nav2d]
settings: {eval.split: validation, eval.tasks: 40, eval.baseline_kl: null}
methods:
  pretrained: {algo: pretrain}
  random start: {algo: random}
tests:
  KL 0.01: {eval.baseline_kl: 0.01}
  KL 0.1: {eval.baseline_kl: 0.1}
  KL 1: {eval.baseline_kl: 1}
