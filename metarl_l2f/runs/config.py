"""The `log.*` settings."""

from metarl_l2f.settings import Settings


class LogSettings(Settings):
    wandb: bool = False
    """Also log to Weights & Biases. Its own WANDB_* variables apply."""
    wandb_project: str = "metarl-l2f"
    """The project that it logs to."""
