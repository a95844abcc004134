# Later entries override earlier ones. Keys that no file sets keep their defaults, which are in
# metarl_l2f/rl/config.py and listed by `--help`.
defaults:
  - env: nav2d
  - algo: l2f
  - rollouts: local
  - preset: default
  - optional preset_for_env: ${preset}/${env}
  - _self_
