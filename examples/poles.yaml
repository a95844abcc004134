env: gym
env.id: CartPole-v1
env.vary:
  length: [0.1, 2.0]             # a range
  force_mag.choices: [-10, 10]   # on half the tasks, left and right are swapped
env.horizon: 50
train: {iterations: 8, episodes: 10, validate_every: 4}
eval: {tasks: 30, episodes: 10, steps: 2}
