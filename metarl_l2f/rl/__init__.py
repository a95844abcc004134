"""Meta-reinforcement learning: rollouts, advantages, TRPO, training and evaluation."""
