"""Meta-reinforcement learning. Start at algorithm.py, which all the rest is written against."""
