"""The inner loop and what plugs into it. It sees weights and losses, and nothing of RL."""
