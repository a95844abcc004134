"""A method's network and meta-parameters.

Beside the inner loop's own groups there are these, which are meta-learned and never adapted:

    fixed       batch norm, MMAML's modulation layers, ANIL's body and LEO's networks
    per_step    MAML++'s batch norm, as [step, ...]
    warp        warp layers
    encoder     MMAML's encoder
    prototypes  the prototypical network behind `algo.embedding=prototypes`
    classifier  a baseline's head over all training classes, which only training uses

Where each episode makes its own head or latents, θ has one unused row in their place, so that
rates and γ are laid out as for any other layer.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.inner_loop import InnerLoop
from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters, Tree, flattened, mapped, to_device
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.networks.backbones import Backbone, Network
from metarl_l2f.supervised.networks.crest import Crest
from metarl_l2f.supervised.networks.custom import CustomNetwork
from metarl_l2f.supervised.networks.encoders import choose_encoder
from metarl_l2f.supervised.networks.layers import Role
from metarl_l2f.supervised.networks.leo import Leo
from metarl_l2f.supervised.state import State
from metarl_l2f.supervised.tasks.episodes import Shape

INNER_GROUPS = ("initial", "attenuator", "rates", "rule")
OWN_GROUPS = ("fixed", "per_step", "warp", "classifier", "encoder", "prototypes")


class Model:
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
        groups = {name: self._group(spec.role) for name, spec in self.network.specs.items()}
        self._unadapted_layers = [f"{g}.{name}" for name, g in groups.items() if g != "initial"]

    def initial_state(self, device: torch.device, training_classes: int = 0) -> State:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.config.seed)
            own = self._own_groups(training_classes)
            size = self.prototypical.feature_size if self.prototypical else len(own["initial"])
            state = self.inner.meta_parameters(own["initial"], size) | own
        if isinstance(self.network, Leo):
            state["rates"]["latent"].fill_(self.config.algo.leo.latent_rate)
        return to_device(state | self.inner.embedding.initial_state(size), device)

    def meta_parameters(self, state: State) -> Parameters:
        """In the order of Adam's moments in a checkpoint, which has the layers in the network's."""
        inner = flattened({group: state[group] for group in INNER_GROUPS})
        own = flattened({group: state[group] for group in OWN_GROUPS})
        return inner | {path: own[path] for path in self._unadapted_layers} | own

    def _own_groups(self, training_classes: int) -> Tree:
        algo = self.config.algo
        own: Tree = {group: {} for group in ("initial", *OWN_GROUPS)}
        for name, spec in self.network.specs.items():
            own[self._group(spec.role)][name] = spec.fresh()
        own["per_step"] = mapped(lambda x: x.repeat(algo.inner_steps, 1), own["per_step"])
        if algo.baseline != "none" and self.shape.is_classification:
            # The few-shot head is not trained, so it starts fine-tuning from zero.
            head = [own["initial"][name].zero_() for name in ("head.weight", "head.bias")]
            if training_classes:
                own["classifier"] = {"weight": torch.zeros(training_classes, head[0].shape[1])}
        if self.encoder:
            own["encoder"] = self.encoder.initial_parameters()
        if self.prototypical:
            specs = self.prototypical.specs
            own["prototypes"] = {
                n: spec.fresh() for n, spec in specs.items() if spec.role != "head"
            }
        return own

    def _group(self, role: Role) -> str:
        algo = self.config.algo
        if role == "head" or (role == "body" and algo.adapted == "all"):
            return "initial"
        if role == "norm" and algo.per_step_norm:
            return "per_step"
        return "warp" if role == "warp" else "fixed"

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
