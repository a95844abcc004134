# The default run on cheetah direction, on eight seeds that no tuning has used.
envs: [halfcheetah_dir]
seeds: [301, 302, 303, 304, 305, 306, 307, 308]
methods:
  L2F: {algo: l2f}
