# The winner of l2f_variants on a cheetah, beside the first seed of the cheetahs study.
envs: [halfcheetah_dir]
settings: {algo.replay: actions, eval.checkpoint: last}
methods:
  L2F with a probe: {algo: l2f_probe}
  MAML: {algo: maml}
  L2F: {algo: l2f}
