# Two ways to train the first step of MMAML with L2F, scored on validation tasks.
envs: [nav2d]
settings: {algo.transform: sigmoid, algo: mmaml_l2f, train.iterations: 60, eval.split: validation, eval.checkpoint: last}
methods:
  one inner step: {algo.name: one_step, algo.inner_steps: 1}
  a loss on both steps: {algo.name: both_steps, algo.inner_steps: 2, algo.multi_step_iterations: 1000}
