"""The `track.*` settings."""

from metarl_l2f.common.settings import NonNegative, Settings


class TrackSettings(Settings):
    update_rate: NonNegative | None = None
    """Rate of the online updates; by default the tracker's own. 0 turns them off."""
    meta_trained: bool = True
    """`false` starts from the weights that the run had before meta-training."""
    video: bool = True
    """Write a video with the boxes drawn on it."""
