# Later entries override earlier ones. Keys that no file sets keep their defaults, which are in
# metarl_l2f/supervised/config.py and listed by `--help`.
# tuned/ holds each method's best candidate on validation tasks, where it is not the task's default.
defaults:
  - task: sinusoid
  - algo: l2f
  - optional tuned: ${task}/${algo}
  - preset: default
  - optional preset_for_task: ${preset}/${task}
  - _self_
