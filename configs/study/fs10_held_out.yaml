# Ways to adapt, compared on four training tasks that training leaves out.
envs: [fs10_mujoco]
seeds: [1, 2]
settings:
  env.hold_out: [close_box, toilet_seat_down, take_umbrella_out_of_umbrella_stand, slide_cabinet_open]
  train: {tasks: 6, iterations: 100}
  eval: {split: validation, tasks: 8, controls: false, later_update: gradient}
methods:
  L2F: {algo: l2f}
  multi-task: {algo: pretrain}
tests:
  natural KL 0.1: {eval: {later_update: natural, later_kl: 0.1, later_std: 0}}
  natural KL 0.5: {eval: {later_update: natural, later_kl: 0.5, later_std: 0}}
  natural KL 1.5: {eval: {later_update: natural, later_kl: 1.5, later_std: 0}}
  noise floor: {eval: {later_update: natural, later_kl: 0.5, later_std: 0.5}}
  correlated noise: {eval: {later_update: natural, later_kl: 0.5, later_std: 0, later_correlation: 0.7}}
  ten PPO epochs: {eval: {later_update: ppo, later_std: 0}}
  critic: {eval: {later_update: critic, later_std: 0.5}}
