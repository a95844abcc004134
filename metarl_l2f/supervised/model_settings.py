"""The `model.*` settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from metarl_l2f.common.settings import Count, Only, Settings
from metarl_l2f.supervised.task_settings import Location

Width = Annotated[Count, Field(le=65536)]
SYSTEMS = {"leo": "embeddings", "sdnet": "videos", "crest": "videos"}
"""The networks that belong to a method, and the task that each is for."""

DENSE = ("mlp", "sdnet")
YOUR_OWN = Only("to your own model", lambda run: run.model.backbone == "custom")


class ModelSettings(Settings):
    backbone: Literal[
        "mlp", "conv4", "conv4_strided", "resnet12", "resnet18", "leo", "sdnet", "crest", "custom"
    ] = "mlp"
    """mlp, conv4 (L2F's), conv4_strided (MAML's), resnet12 or resnet18; or an algo's own."""
    hidden: Annotated[
        tuple[Width, ...],
        Field(max_length=100),
        Only("with model.backbone=mlp or sdnet", lambda run: run.model.backbone in DENSE),
    ] = (40, 40)
    """The MLP's hidden widths."""
    channels: Annotated[
        Width | None,
        Only(
            "to the built-in convolutional backbones",
            lambda run: run.model.backbone not in (*DENSE, "leo", "custom"),
        ),
    ] = None
    """Of the first block; by default 48 for conv4, and 64 for the others."""
    batch_norm: Literal["none", "transductive", "inductive"] = "none"
    """Whether queries are normalised by their own statistics, or by the support set's."""
    zero_head: bool = False
    """Start the head from zero in every episode, which may then have any number of classes."""
    start_from: Location | None = None
    """A run or checkpoint whose weights a new run starts from, apart from the head."""
    vectorise: Annotated[bool, YOUR_OWN] = True
    """Map your own model over tasks with torch.vmap if it can be; false always loops."""
    head: Annotated[Literal["output", "last_declared"], YOUR_OWN] = "output"
    """Your own model's head: the layer that gives its output, or the one that it declares last."""
    frozen_statistics: Annotated[bool, YOUR_OWN] = True
    """Let your own model's frozen batch norm keep its running statistics."""

    @model_validator(mode="after")
    def _backbone_fits(self) -> Self:
        if self.backbone in SYSTEMS and (self.batch_norm != "none" or self.zero_head):
            raise ValueError(
                f"model.backbone={self.backbone} is for task={SYSTEMS[self.backbone]}, "
                "without model.batch_norm or model.zero_head."
            )
        if self.backbone not in ("mlp", "custom", *SYSTEMS) and self.batch_norm == "none":
            raise ValueError(
                f"model.backbone={self.backbone} has batch norm. "
                "Set model.batch_norm=transductive or inductive."
            )
        return self
