# The search on cheetah direction has short trials. These are longer, from each method's best.
envs: [halfcheetah_dir]
seeds: [32]
settings:
  tuned: none
  policy.hidden: [64, 64]
  train: {iterations: 140, tasks: 6, episodes: 20, validate_every: 0}
  trpo: {hessian_fraction: 0.1, cg_iterations: 20}
  eval: {split: validation, checkpoint: last, controls: false, tasks: 20, steps: 1}
methods:
  L2F: {algo: l2f, algo.inner_rate: 0.112, advantage.gae_lambda: 0.9704, trpo.max_kl: 0.0761}
  MAML: {algo: maml, algo.inner_rate: 0.381, advantage.gae_lambda: 0.9229, trpo.max_kl: 0.0325}
variants:
  as found: {}
  contrast: {algo.contrast: 0.3}
  contrast and a low rate: {algo.contrast: 0.3, algo.inner_rate: 0.03}
