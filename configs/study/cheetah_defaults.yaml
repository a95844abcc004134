# The default runs on cheetah velocity, which are shorter than those of cheetahs and subsample more.
envs: [halfcheetah_vel]
seeds: [1, 2, 3]
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
