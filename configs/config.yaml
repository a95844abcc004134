# Later entries override earlier ones. Keys that no file sets keep their defaults, which `--help`
# lists. tuned/ENV/default.yaml is for every algorithm, and tuned/ENV/ALGO.yaml for one.
defaults:
  - env: nav2d
  - algo: l2f
  - optional tuned: ${env}/${algo}
  - rollouts: local
  - preset: default
  - optional preset_for_env: ${preset}/${env}
  - _self_
