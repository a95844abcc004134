"""The `model.*` settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from metarl_l2f.settings import Count, Settings

Width = Annotated[Count, Field(le=65536)]


class ModelSettings(Settings):
    backbone: Literal["mlp", "conv4", "conv4_strided", "resnet12", "custom"] = "mlp"
    """The network: mlp, conv4 (L2F's), conv4_strided (MAML's for Omniglot) or resnet12."""
    hidden: Annotated[tuple[Width, ...], Field(max_length=100)] = (40, 40)
    """The MLP's hidden widths."""
    channels: Width | None = None
    """Of the first block; by default 48 for conv4, and 64 for conv4_strided and resnet12."""
    batch_norm: Literal["none", "transductive", "inductive"] = "none"
    """Whether queries are normalised by their own statistics, or by the support set's."""
    vectorise: bool = True
    """Map your own model over tasks with torch.vmap; false runs it on a task at a time."""

    @model_validator(mode="after")
    def _convolutions_are_normalised(self) -> Self:
        if self.backbone not in ("mlp", "custom") and self.batch_norm == "none":
            raise ValueError(
                f"model.backbone={self.backbone} has batch norm. "
                "Set model.batch_norm=transductive or inductive."
            )
        return self
