"""A method on a network: which meta-parameters it has, and their form in a checkpoint.

Beside the inner loop's own sections there are these, which are meta-learned and never adapted:

    fixed.       batch norm, MMAML's modulation layers and ANIL's body
    per_step.    MAML++'s batch norm, as [step, ...]
    warp.        warp layers
    encoder.     MMAML's encoder
    prototypes.  the prototypical network behind `algo.embedding=prototypes`
    classifier.  a baseline's head over all training classes, which only training uses
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import InnerLoop, prefixed, section
from metarl_l2f.errors import UserError
from metarl_l2f.runs.saved import check_shapes
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.networks.backbones import Backbone, Network
from metarl_l2f.supervised.networks.custom import CustomNetwork
from metarl_l2f.supervised.networks.encoders import choose_encoder
from metarl_l2f.supervised.networks.layers import Role
from metarl_l2f.supervised.tasks.episodes import Shape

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


class Method:
    """Holds nothing that is learned: that is the `State`, which callers pass in."""

    def __init__(self, config: Config, shape: Shape, module: nn.Module | None = None) -> None:
        self.config, self.shape, algo = config, shape, config.algo
        self.inner = InnerLoop(algo)
        self.first_order_inner = InnerLoop(algo.model_copy(update={"first_order": True}))
        self.encoder = choose_encoder(shape) if algo.modulation else None
        self.network = self._choose_network(module)
        self.prototypical = None
        if algo.embedding == "prototypes":
            if not shape.is_classification:
                raise UserError("Prototypes are of classes. For regression use algo=l2f.")
            self.prototypical = Backbone(config.model, shape)
        self.weight_count = sum(torch.Size(s.shape).numel() for s in self.network.specs.values())

    def initial_state(self, device: torch.device, training_classes: int = 0) -> State:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.config.seed)
            meta = self._initial_meta(training_classes)
        size = self.prototypical.feature_size if self.prototypical else len(self.inner.layers(meta))
        meta = {name: value.to(device) for name, value in meta.items()}
        return State(meta, torch.zeros(size, device=device))

    def _initial_meta(self, training_classes: int) -> Parameters:
        algo, specs = self.config.algo, self.network.specs
        own = {self._section(spec.role) + name: spec.fresh() for name, spec in specs.items()}
        if algo.baseline != "none" and self.shape.is_classification:
            own |= self._classifier(own, training_classes)
        for name, value in section(own, "per_step.").items():
            own[f"per_step.{name}"] = value.repeat(algo.inner_steps, 1)
        if self.encoder:
            own |= prefixed("encoder.", self.encoder.initial_parameters())
        if self.prototypical:
            body = {n: s.fresh() for n, s in self.prototypical.specs.items() if s.role != "head"}
            own |= prefixed("prototypes.", body)
        embedding_size = self.prototypical.feature_size if self.prototypical else None
        return self.inner.meta_parameters(section(own, "initial."), embedding_size) | own

    def _classifier(self, meta: Parameters, classes: int) -> Parameters:
        """The few-shot head is not trained, so it starts fine-tuning from zero."""
        zeroed = {
            name: torch.zeros_like(meta[name]) for name in meta if name.startswith("initial.head.")
        }
        if not classes:
            return zeroed
        features = meta["initial.head.weight"].shape[1]
        return zeroed | {"classifier.weight": torch.zeros(classes, features)}

    def _section(self, role: Role) -> str:
        algo = self.config.algo
        if role == "head" or (role == "body" and algo.adapted == "all"):
            return "initial."
        if role == "norm" and algo.per_step_norm:
            return "per_step."
        return "warp." if role == "warp" else "fixed."

    def _choose_network(self, module: nn.Module | None) -> Network:
        model = self.config.model
        if model.backbone != "custom":
            code_size = self.encoder.code_size if self.encoder else 0
            return Backbone(model, self.shape, self.config.algo.warp, code_size)
        if module is None:
            raise UserError(
                "model.backbone=custom is a model given in Python. Pass it as model= to "
                "metarl_l2f.train_supervised or metarl_l2f.load_supervised."
            )
        return CustomNetwork(module, model, self.shape)
