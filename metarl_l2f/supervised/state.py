"""What a supervised run has learned, and its form in a checkpoint."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.runs.saved import check_shapes

TRAINING_ONLY = ("classifier.", "adam.")


@dataclass(frozen=True)
class State:
    meta: Parameters
    embedding_mean_square: Tensor
    """[feature] running scale of L2F's embedding, fixed outside training."""

    def tensors(self) -> dict[str, Tensor]:
        return self.meta | {"embedding_mean_square": self.embedding_mean_square}

    def restored(self, saved: dict[str, Tensor]) -> Self:
        """The saved values, on this state's device and in its order of layers."""
        expected = self.tensors()
        wanted = {
            name: value
            for name, value in saved.items()
            if name in expected or not name.startswith(TRAINING_ONLY)
        }
        for name in wanted.keys() & expected.keys():
            if name.endswith((".head.weight", ".head.bias")):
                # Episodes number their classes at random, so no row belongs to any class, and a
                # head for another number of ways can leave rows out or repeat them.
                wanted[name] = wanted[name][torch.arange(len(expected[name])) % len(wanted[name])]
        check_shapes(wanted, expected, "task and model")
        device = self.embedding_mean_square.device
        meta = {name: wanted[name].to(device) for name in self.meta}
        return type(self)(meta, saved["embedding_mean_square"].to(device))

    def with_body(self, saved: dict[str, Tensor]) -> Self:
        """With another run's network up to the head, whichever of its layers that run adapted."""
        own = {layer: self.meta[name] for layer, name in _body(self.meta).items()}
        found = {layer: saved[name] for layer, name in _body(saved).items()}
        check_shapes(found, own, "run's model, whose model.start_from names it")
        body = {name: found[layer].to(own[layer]) for layer, name in _body(self.meta).items()}
        return type(self)(self.meta | body, self.embedding_mean_square)


def _body(meta: Parameters) -> dict[str, str]:
    """For each of the network's tensors before the head, its name among the meta-parameters."""
    names = [name for name in meta if name.startswith(("initial.", "fixed."))]
    return {name.partition(".")[2]: name for name in names if ".head." not in name}
