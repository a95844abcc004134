# Each kind of method on each family where it applies, with default settings unless a line has others.
envs:
  bandit: {}
  tabular_mdp: {}
  gridworld: {}
  semicircle: {}
  nav2d: {}
  halfcheetah_vel: {}
  halfcheetah_dir: {}
  hopper_params: {}
  walker_params: {}
  ant_goal: {}
  ant_vel: {eval.tasks: 40}
  ant_dir: {eval.tasks: 40}
seeds: [1, 2, 3]
# Those of equal_episodes, ant_vel and ant_dir, whose runs this shares.
own_seeds:
  L2F: &shared [101, 102, 103]
  MAML: *shared
  L2F, 140 iterations: *shared
  MAML, 140 iterations: *shared
  L2F, 200 iterations: *shared
  MAML, 200 iterations: *shared
methods:
  RL²: {algo: rl2}
  RL², GRU alone: {algo: rl2, algo.associations: 0, algo.memory: 64, seed: 1}
  VariBAD: {algo: varibad}
  PEARL: {algo: pearl}
  L2F: {algo: l2f}
  MAML: {algo: maml}
  # On the running ants their defaults take about ten times as long as the others'.
  MAML, 140 iterations: &short
    algo: maml
    tuned: none
    algo.replay: noise
    policy.hidden: [64, 64]
    train: {iterations: 140, tasks: 6, episodes: 12, validate_every: 0}
    advantage.gae_lambda: 0.92
    trpo: {fisher_fraction: 0.25, hessian_fraction: 0.1, cg_iterations: 20, max_kl: 0.1}
    eval: {checkpoint: last, steps: 1}
  L2F, 140 iterations:
    <<: *short
    algo: l2f
    algo.inner_rate: 0.0126
    advantage.discount: 0.9854
    policy.initial_std: 0.438
  MAML, 200 iterations: &short_direction
    <<: *short
    algo.contrast: 0.3
    train: {iterations: 200, tasks: 4, episodes: 20, validate_every: 0}
  L2F, 200 iterations:
    <<: *short_direction
    algo: l2f
    algo.inner_rate: 0.0203
    advantage.discount: 0.9893
    policy.initial_std: 0.468
  MAML, 600 iterations: {algo: maml, train.iterations: 600, eval: {checkpoint: last, tasks: 100}, seed: 1}
  task-blind: {algo: pretrain}
  oracle: {algo: oracle, seed: 1}
  task-blind, 200 iterations: {algo: pretrain, train.iterations: 200, eval.steps: 1}
  oracle, 200 iterations: {algo: oracle, train.iterations: 200, seed: 1}
  Bayes-optimal: {algo: bayes_optimal, seed: 1}
  Thompson sampling: {algo: thompson, seed: 1}
  posterior sampling: {algo: psrl, seed: 1}
  posterior sampling, prior mean 0: {algo: psrl, algo.prior_mean: 0, seed: 1}
only:
  RL², GRU alone: [tabular_mdp]
  PEARL:
    - semicircle
    - nav2d
    - halfcheetah_vel
    - halfcheetah_dir
    - hopper_params
    - walker_params
    - ant_goal
    - ant_vel
    - ant_dir
  L2F: &all_but_running_ants
    - bandit
    - tabular_mdp
    - gridworld
    - semicircle
    - nav2d
    - halfcheetah_vel
    - halfcheetah_dir
    - hopper_params
    - walker_params
    - ant_goal
  MAML: *all_but_running_ants
  task-blind: *all_but_running_ants
  oracle: *all_but_running_ants
  MAML, 140 iterations: [ant_vel]
  L2F, 140 iterations: [ant_vel]
  MAML, 200 iterations: [ant_dir]
  L2F, 200 iterations: [ant_dir]
  MAML, 600 iterations: [ant_vel, ant_dir]
  task-blind, 200 iterations: [ant_vel, ant_dir]
  oracle, 200 iterations: [ant_vel, ant_dir]
  Bayes-optimal: [bandit, gridworld]
  Thompson sampling: [bandit]
  posterior sampling: [tabular_mdp]
  posterior sampling, prior mean 0: [tabular_mdp]
# Totals from Duan et al., and steps from the result files of MAML's code.
published:
  bandit:
    RL²: 6.7 in total, by TRPO with a GRU of 256
    Thompson sampling: 5.7 in total
  tabular_mdp:
    RL²: 156.2 in total, by TRPO with a GRU of 256
    posterior sampling, prior mean 0: 138.1 in total
  nav2d: {MAML: [-40.4, -11.7, -3.3, -3.2]}
  halfcheetah_vel: {MAML: [-129.5, -78.6, -66.6, -60.8], oracle: [-54.5]}
  halfcheetah_dir: {MAML: [-50.7, 293.2, 313.5, 315.7], oracle: [442.7]}
  ant_vel: {"MAML, 600 iterations": [30.6, 96.7, 100.1, 101.4]}
  ant_dir: {"MAML, 600 iterations": [8.7, 499.1, 500.7, 499.1]}
