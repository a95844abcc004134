# Limits on the KL of a baseline's steps, scored on validation tasks.
envs: [nav2d]
settings: {eval.split: validation, eval.tasks: 40, eval.baseline_kl: null}
methods:
  pretrained: {algo: pretrain}
tests:
  KL 0.1: {eval.baseline_kl: 0.1}
  KL 1: {eval.baseline_kl: 1}
  KL 10: {eval.baseline_kl: 10}
  KL 100: {eval.baseline_kl: 100}
  KL 1000: {eval.baseline_kl: 1000}
