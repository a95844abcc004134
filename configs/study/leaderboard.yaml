# Each kind of method on each family where it applies, with default settings.
envs:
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
  - ant_vel
  - ant_dir
seeds: [1, 2, 3]
# Those of equal_episodes, whose runs this shares.
own_seeds: {L2F: [101, 102, 103], MAML: [101, 102, 103]}
methods:
  RL²: {algo: rl2}
  RL², GRU alone: {algo: rl2, algo.associations: 0, algo.memory: 64, seed: 1}
  VariBAD: {algo: varibad}
  PEARL: {algo: pearl}
  L2F: {algo: l2f}
  MAML: {algo: maml}
  task-blind: {algo: pretrain}
  oracle: {algo: oracle, seed: 1}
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
  ant_vel: {MAML: [30.6, 96.7, 100.1, 101.4]}
  ant_dir: {MAML: [8.7, 499.1, 500.7, 499.1]}
