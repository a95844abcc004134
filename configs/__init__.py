"""The Hydra groups: env, algo, preset and rollouts."""
