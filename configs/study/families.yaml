# Eight families of a user's kind, with default settings that none of them has for itself.
envs:
  Bandit, 2 arms:
    {env.id: "examples.bandit:Bandit-v0", env.kwargs.arms: 2, env.vary.chances: [0, 1], eval.tasks: 400}
  Bandit, 5 arms:
    {env.id: "examples.bandit:Bandit-v0", env.vary.chances: [0, 1], eval.tasks: 400}
  Grid, hidden goal:
    {env.id: "examples.grid:Grid-v0", env.vary.goal: [0, 4]}
  CartPole, length:
    {env.id: CartPole-v1, env.horizon: 100, env.vary.length: [0.1, 2.0], eval.tasks: 40}
  Pendulum, gravity and mass:
    env.id: Pendulum-v1
    env.horizon: 100
    env.vary: {g: [2.0, 15.0], m: [0.5, 1.5]}
    eval.tasks: 40
  InvertedPendulum, masses:
    {env.id: InvertedPendulum-v5, env.horizon: 100, env.vary.body_mass: [0.25, 4.0], eval.tasks: 40}
  POPGym CartPole, direction of force:
    env.id: popgym:popgym-PositionOnlyCartPoleEasy-v0
    env.horizon: 100
    env.vary.force_mag.choices: [-10.0, 10.0]
    eval.tasks: 40
  MiniGrid, start:
    env.id: minigrid:MiniGrid-Empty-5x5-v0
    env.horizon: 20
    env.wrappers: [minigrid.wrappers:ImgObsWrapper]
    env.kwargs.agent_view_size: 3
    env.vary: {agent_start_dir: [0, 3], agent_start_pos: [1, 2]}
    eval.tasks: 40
seeds: [1, 2, 3]
methods:
  MAML: {algo: maml}
  L2F: {algo: l2f}
  L2F, two batches: {algo: l2f_resample}
  RL²: {algo: rl2}
  task-blind: {algo: pretrain, seed: 1}
  oracle: {algo: oracle, seed: 1}
