# The ants' part of equal_episodes. Their runs are longer, so they have fewer seeds.
envs: [ant_dir, ant_vel]
seeds: [101, 102, 103]
settings: {eval: {tasks: 40, steps: 1}}
methods:
  L2F: {algo: l2f}
  MAML: {algo: maml}
# From the result files of MAML's code.
published:
  ant_dir: {MAML: [8.7, 499.1]}
  ant_vel: {MAML: [30.6, 96.7]}
