"""A method on a network: which meta-parameters it has, and how it adapts.

Beside the inner loop's own sections there are these, which are meta-learned and never adapted:

    fixed.       batch norm, MMAML's modulation layers, ANIL's body and LEO's networks
    per_step.    MAML++'s batch norm, as [step, ...]
    warp.        warp layers
    encoder.     MMAML's encoder
    prototypes.  the prototypical network behind `algo.embedding=prototypes`
    classifier.  a baseline's head over all training classes, which only training uses

Where each episode makes its own head or latents, θ has one unused row in their place, so that
rates and γ are laid out as for any other layer.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.adaptation.inner_loop import InnerLoop, prefixed, section
from metarl_l2f.errors import UserError
from metarl_l2f.supervised.adapting import Adaptation
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.leo import LeoAdaptation
from metarl_l2f.supervised.networks.backbones import Backbone, Network
from metarl_l2f.supervised.networks.crest import Crest
from metarl_l2f.supervised.networks.custom import CustomNetwork
from metarl_l2f.supervised.networks.encoders import choose_encoder
from metarl_l2f.supervised.networks.layers import Role
from metarl_l2f.supervised.networks.leo import Leo
from metarl_l2f.supervised.state import State
from metarl_l2f.supervised.tasks.episodes import Shape


class Method:
    """Holds nothing that is learned: that is the `State`, which callers pass in."""

    def __init__(
        self,
        config: Config,
        shape: Shape,
        module: nn.Module | None = None,
        example: Callable[[], Tensor] | None = None,
    ) -> None:
        """A user's `module` is tried on the inputs that `example` gives."""
        self.config, self.shape, algo = config, shape, config.algo
        self.inner = InnerLoop(algo)
        self.first_order_inner = InnerLoop(algo.model_copy(update={"first_order": True}))
        self.has_learned_head = not (config.has_episode_head or config.model.backbone == "leo")
        if not (self.has_learned_head or shape.is_classification):
            raise UserError(
                f"algo={algo.name} makes a head from the support's classes, as does "
                "model.zero_head. For regression use algo=l2f without it."
            )
        self.encoder = choose_encoder(shape) if algo.modulation else None
        self.network = self._choose_network(module, example)
        self.prototypical = None
        if algo.embedding == "prototypes":
            if not shape.is_classification:
                raise UserError("Prototypes are of classes. For regression use algo=l2f.")
            self.prototypical = Backbone(config.model, shape)
        self.weight_count = sum(torch.Size(s.shape).numel() for s in self.network.specs.values())

    def adapt(
        self,
        state: State,
        inputs: Tensor,
        targets: Tensor,
        first_order: bool = False,
        noise: np.random.Generator | None = None,
    ) -> Adaptation:
        kind = LeoAdaptation if isinstance(self.network, Leo) else Adaptation
        return kind(self, state, inputs, targets, first_order, noise)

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
        meta = self.inner.meta_parameters(section(own, "initial."), embedding_size) | own
        if isinstance(self.network, Leo):
            meta["rates.latent"].fill_(algo.leo.latent_rate)
        return meta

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

    def _choose_network(
        self, module: nn.Module | None, example: Callable[[], Tensor] | None
    ) -> Network:
        model = self.config.model
        if model.backbone == "leo":
            return Leo(self.shape)
        if model.backbone == "crest":
            return Crest(model, self.shape)
        if model.backbone != "custom":
            shape = self.shape if self.has_learned_head else self.shape._replace(outputs=1)
            code_size = self.encoder.code_size if self.encoder else 0
            return Backbone(model, shape, self.config.algo.warp, code_size)
        if module is None or example is None:
            raise UserError(
                "model.backbone=custom is a model given in Python. Pass it as model= to "
                "metarl_l2f.train_supervised or metarl_l2f.load_supervised."
            )
        return CustomNetwork(module, self.config, self.shape, example())
