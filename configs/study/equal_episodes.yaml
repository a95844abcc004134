# L2F against MAML, tuned alike, at equal episodes and training steps, on seeds that no tuning used.
envs: [nav2d, halfcheetah_vel, halfcheetah_dir]
seeds: [101, 102, 103, 104, 105, 106]
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
# From the result files of MAML's code.
published:
  nav2d: {MAML: [-40.4, -11.7, -3.3, -3.2]}
  halfcheetah_vel: {MAML: [-129.5, -78.6, -66.6, -60.8]}
  halfcheetah_dir: {MAML: [-50.7, 293.2, 313.5, 315.7]}
