"""Advantages, TRPO and PPO, as pure functions of tensors."""
