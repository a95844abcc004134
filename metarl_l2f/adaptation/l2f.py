"""L2F (Baik et al., Learning to Forget for Meta-Learning): a task adapts from γθ in place of θ.

1. `TaskEmbedding` takes the mean of each layer's gradient on the task, and whatever else the
   trainer reads of it, and normalises that by running moments.
2. `TaskAttenuator` turns that embedding into a γ for each layer, and perhaps a factor for each
   unit, and scales θ by them.
3. The inner loop steps from there, and the outer update trains θ and the attenuator together.

A *layer* is one tensor, so a weight matrix and its bias have a γ each.
"""

from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.config import InnerLoopSettings
from metarl_l2f.common.tensors import Parameters, Tree, for_each_entry, initial_values

MEAN, MEAN_SQUARE = "embedding_mean", "embedding_mean_square"
SCALE_DECAY = 0.9
SCALE_FLOOR = 1e-8
EMBEDDING_LIMIT = 5.0
# A mean below this share of its gradient's root mean square is rounding error.
ROUNDING = 1e-6
SMALL_LAYER = 32


class TaskEmbedding:
    """Keeps the running moments of the embedding in a run's state. Only training updates them."""

    def __init__(self, is_normalised: bool, is_centred: bool) -> None:
        self.is_normalised = is_normalised
        self._names = [MEAN_SQUARE, MEAN] if is_centred else [MEAN_SQUARE]

    def initial_state(self, features: int) -> Tree:
        return {name: torch.zeros(features) for name in self._names}

    def blank(self, state: Tree, tasks: int) -> Tensor:
        """[task, feature] zeros, for methods and moments that have read no gradients."""
        return torch.zeros_like(state[MEAN_SQUARE]).expand(tasks, -1)

    def scale(self, state: Tree) -> Tree:
        return {name: state[name] for name in self._names}

    def after_seeing(self, state: Tree, embedding: Tensor) -> Tree:
        """The moments run over tasks, and start from the first batch that is not zero."""
        if not self.is_normalised:
            return state
        has_started = torch.stack([state[name] != 0 for name in self._names]).any(0)

        def blended(name: str, values: Tensor) -> Tree:
            current = values.mean(0)
            running = SCALE_DECAY * state[name] + (1 - SCALE_DECAY) * current
            return state | {name: torch.where(has_started, running, current)}

        if MEAN in self._names:
            state = blended(MEAN, embedding)
        return blended(MEAN_SQUARE, self._centred(state, embedding).square())

    def normalised(self, state: Tree, embedding: Tensor) -> Tensor:
        if not self.is_normalised:
            return embedding
        scale = state[MEAN_SQUARE].sqrt().clamp(min=SCALE_FLOOR)
        return (self._centred(state, embedding) / scale).clamp(-EMBEDDING_LIMIT, EMBEDDING_LIMIT)

    def _centred(self, state: Tree, embedding: Tensor) -> Tensor:
        return embedding - state[MEAN] if MEAN in self._names else embedding


class TaskAttenuator:
    """γ = sigmoid(W₂ relu(W₁u + b₁) + b₂), where u is a task's embedding."""

    def __init__(self, settings: InnerLoopSettings, spared: Collection[str]) -> None:
        self._settings, self._spared = settings, spared

    def initial_parameters(self, initial: Parameters, embedding_size: int) -> Parameters:
        settings, layers = self._settings, len(initial)
        width = settings.attenuator_width or layers
        parameters = initial_values(
            {"hidden": nn.Linear(embedding_size, width), "output": nn.Linear(width, layers)}
        )
        # These start at zero and so change nothing. At the default values β would swamp θ.
        neutral = {"output": layers} if settings.transform == "centred" else {}
        if settings.transform == "affine":
            neutral["shift"] = layers
        if settings.per_unit:
            matrices = {name: weight for name, weight in initial.items() if weight.ndim > 1}
            neutral |= {f"units.{name}": len(weight) for name, weight in matrices.items()}
        for name, size in neutral.items():
            parameters[f"{name}.weight"] = torch.zeros(size, width)
            parameters[f"{name}.bias"] = torch.zeros(size)
        return parameters

    def gamma(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        """[task, layer] γ for a [task, feature] embedding."""
        hidden = _linear("hidden", parameters, embedding).relu()
        return _squash(_linear("output", parameters, hidden), self._settings.transform)

    def apply(self, parameters: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        hidden = _linear("hidden", parameters, embedding).relu()
        gamma = _squash(_linear("output", parameters, hidden), self._settings.transform)
        factors = dict(zip(weights, gamma.unbind(1), strict=True))
        for name, weight in weights.items():
            if f"units.{name}.bias" in parameters:
                units = _squash(_linear(f"units.{name}", parameters, hidden), "centred")
                # A unit's factor scales its row of the matrix, and its bias.
                for own in {name, name.removesuffix("weight") + "bias"} & weights.keys():
                    if weights[own].shape[:2] == weight.shape[:2]:
                        factors[own] = factors[own][:, None] * units
        scaled = {
            name: weight if name in self._spared else weight * for_each_entry(factors[name], weight)
            for name, weight in weights.items()
        }
        if self._settings.transform == "affine":
            return _by_layer(torch.add, scaled, _linear("shift", parameters, hidden))
        return scaled


class StaticAttenuator:
    """One learned γ for each layer or for the whole network, the same for every task."""

    def __init__(self, settings: InnerLoopSettings) -> None:
        self._transform, self._scope = settings.transform, settings.scope

    def initial_parameters(self, initial: Parameters, embedding_size: int) -> Parameters:
        return {"logits": torch.zeros(len(initial) if self._scope == "layer" else 1)}

    def gamma(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        return _squash(parameters["logits"], self._transform).expand_as(embedding)

    def apply(self, parameters: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        return _by_layer(torch.mul, weights, self.gamma(parameters, embedding))


class FineAttenuator(StaticAttenuator):
    """One learned γ for each parameter, or for each filter: a row of a weight."""

    def initial_parameters(self, initial: Parameters, embedding_size: int) -> Parameters:
        own_axes = 1 if self._scope == "filter" else None
        return {
            name: torch.zeros((*weight.shape[:own_axes], *[1] * weight.ndim)[: weight.ndim])
            for name, weight in initial.items()
        }

    def gamma(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        """Each layer's mean γ."""
        means = [_squash(logits, self._transform).mean() for logits in parameters.values()]
        return torch.stack(means).expand_as(embedding)

    def apply(self, parameters: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        return {name: w * _squash(parameters[name], self._transform) for name, w in weights.items()}


def choose_attenuator(
    settings: InnerLoopSettings, spared: Collection[str]
) -> TaskAttenuator | StaticAttenuator | None:
    if settings.attenuation == "none":
        return None
    if settings.attenuation == "task":
        return TaskAttenuator(settings, spared)
    is_fine = settings.scope in ("parameter", "filter")
    return (FineAttenuator if is_fine else StaticAttenuator)(settings)


def gradient_means(gradients: Parameters) -> Tensor:
    """The raw [task, layer] embedding: the mean of each layer's signed gradient."""
    means = []
    for gradient in gradients.values():
        entries = gradient.reshape(len(gradient), -1)
        mean = entries.mean(1)
        # A softmax head's mean is zero but for rounding, which normalising would blow up.
        means.append(mean * (mean.abs() > ROUNDING * entries.square().mean(1).sqrt()))
    return torch.stack(means, dim=1)


def gradient_sizes(gradients: Parameters) -> Tensor:
    """Each layer's root mean square: the embedding where only a softmax head adapts."""
    squares = [g.reshape(len(g), -1).square().mean(1) for g in gradients.values()]
    return torch.stack(squares, dim=1).sqrt()


def small_gradients(gradients: Parameters) -> Tensor:
    """What a rich embedding adds: every entry of the small layers, such as the output's bias."""
    layers = [gradient.reshape(len(gradient), -1) for gradient in gradients.values()]
    small = [layer for layer in layers if layer.shape[1] <= SMALL_LAYER]
    return torch.cat(small, dim=1) if small else layers[0][:, :0]


def gamma_statistics(gamma: Tensor, layers: list[str]) -> dict[str, float]:
    """Each layer's mean γ, and its standard deviation across tasks."""
    statistics = {"gamma": gamma.mean(0), "gamma_spread": gamma.std(0, correction=0)}
    return {
        f"{statistic}/{layer}": value
        for statistic, values in statistics.items()
        for layer, value in zip(layers, values.tolist(), strict=True)
    }


def _linear(name: str, parameters: Parameters, inputs: Tensor) -> Tensor:
    return inputs @ parameters[f"{name}.weight"].T + parameters[f"{name}.bias"]


def _squash(logits: Tensor, transform: str) -> Tensor:
    """Logits of zero halve θ under the paper's sigmoid, and otherwise leave it as it is."""
    if transform == "centred":
        return 2 * logits.sigmoid()
    return logits.sigmoid() if transform == "sigmoid" else 1 + logits


def _by_layer(
    operation: Callable[[Tensor, Tensor], Tensor], weights: Parameters, values: Tensor
) -> Parameters:
    """Combine [task, ...] weights with [task, layer] values."""
    return {
        name: operation(weight, for_each_entry(value, weight))
        for (name, weight), value in zip(weights.items(), values.unbind(1), strict=True)
    }
