# Why MMAML's first step is poor: its three differences from MAML, one at a time, on validation tasks.
envs: [nav2d]
seeds: [21, 22, 23]
settings: {tuned: none, train: {iterations: 60, tasks: 5, validate_every: 0}, eval: {split: validation, tasks: 40, steps: 2}}
methods:
  MMAML: {algo: mmaml}
  one inner step: {algo: mmaml, algo.inner_steps: 1}
  one inner step, ProMP's rate and clip: {algo: mmaml, algo.inner_steps: 1, promp: {rate: 0.001, clip: 0.3}}
  two steps, no modulation: {algo: promp, algo.inner_steps: 2, promp: {rate: 0.0003, clip: 0.1}}
