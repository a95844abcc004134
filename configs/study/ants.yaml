# MAML's Figure 5 for the ants, with about 90 minutes of one core for each run.
envs: [ant_dir, ant_vel]
settings: {eval.checkpoint: last}
methods:
  MAML: {algo: maml, train.iterations: 600}
  standing still:
    algo: random
    algo.inner_rate: 0.0
    policy.output_scale: 1.0e-9
    policy.initial_std: 1.0e-6
# From the result files of MAML's code.
published:
  ant_dir:
    MAML: [8.7, 499.1, 500.7, 499.1]
  ant_vel:
    MAML: [30.6, 96.7, 100.1, 101.4]
