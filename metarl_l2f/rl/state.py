"""Everything that meta-training learns, and its form in a checkpoint."""

from dataclasses import asdict, dataclass, fields
from typing import Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.policies.normaliser import Normaliser
from metarl_l2f.runs.saved import check_shapes


@dataclass(frozen=True)
class State:
    meta: Parameters
    embedding_mean_square: Tensor
    """[feature] running scale of L2F's embedding, fixed outside training."""
    normaliser: Normaliser
    outer: Parameters
    """What only the outer update reads: ProMP's `adam.` moments, or a baseline's `critic.`."""

    def tensors(self) -> dict[str, Tensor]:
        moments = asdict(self.normaliser)
        return {
            **self.meta,
            **self.outer,
            "embedding_mean_square": self.embedding_mean_square,
            **{f"normaliser.{name}": torch.from_numpy(value) for name, value in moments.items()},
        }

    def restored(self, saved: dict[str, Tensor]) -> Self:
        """The saved values, on this state's device and in its order of layers."""
        check_shapes(saved, self.tensors(), "environment and policy")
        device = self.embedding_mean_square.device
        return type(self)(
            {name: saved[name].to(device) for name in self.meta},
            saved["embedding_mean_square"].to(device),
            Normaliser(
                *(saved[f"normaliser.{field.name}"].numpy() for field in fields(Normaliser))
            ),
            {name: saved[name].to(device) for name in self.outer},
        )
