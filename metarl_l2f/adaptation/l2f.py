"""L2F (Baik et al., Learning to Forget for Meta-Learning): a task adapts from γθ in place of θ.

1. `TaskEmbedding` takes the mean of each layer's gradient on the task, and divides it by its
   running root mean square.
2. `TaskAttenuator` turns that embedding into a γ for each layer, and scales θ by it.
3. The inner loop steps from there, and the outer update trains θ and the attenuator together.

A *layer* is one tensor, so a weight matrix and its bias have a γ each.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.config import InnerLoopSettings
from metarl_l2f.common.tensors import Parameters, Tree, for_each_entry, initial_values

SCALE_DECAY = 0.9
SCALE_FLOOR = 1e-8
EMBEDDING_LIMIT = 5.0
# A mean below this share of its gradient's root mean square is rounding error.
ROUNDING = 1e-6
SMALL_LAYER = 32


class TaskEmbedding:
    """Keeps the running scale of the embedding in a run's state. Only training updates it."""

    def __init__(self, is_normalised: bool) -> None:
        self.is_normalised = is_normalised

    def initial_state(self, features: int) -> Tree:
        return {"embedding_mean_square": torch.zeros(features)}

    def blank(self, state: Tree, tasks: int) -> Tensor:
        """[task, feature] zeros, for methods and moments that have read no gradients."""
        return torch.zeros_like(self.scale(state)["embedding_mean_square"]).expand(tasks, -1)

    def scale(self, state: Tree) -> Tree:
        return {"embedding_mean_square": state["embedding_mean_square"]}

    def after_seeing(self, state: Tree, embedding: Tensor) -> Tree:
        """The mean square runs over tasks, and starts from the first batch that is not zero."""
        if not self.is_normalised:
            return state
        before, current = state["embedding_mean_square"], embedding.square().mean(0)
        blended = SCALE_DECAY * before + (1 - SCALE_DECAY) * current
        return state | {"embedding_mean_square": torch.where(before > 0, blended, current)}

    def normalised(self, state: Tree, embedding: Tensor) -> Tensor:
        if not self.is_normalised:
            return embedding
        scale = state["embedding_mean_square"].sqrt().clamp(min=SCALE_FLOOR)
        return (embedding / scale).clamp(-EMBEDDING_LIMIT, EMBEDDING_LIMIT)


class TaskAttenuator:
    """γ = sigmoid(W₂ relu(W₁u + b₁) + b₂), where u is a task's embedding."""

    def __init__(self, settings: InnerLoopSettings) -> None:
        self._transform = settings.transform

    def initial_parameters(self, initial: Parameters, embedding_size: int) -> Parameters:
        layers = len(initial)
        parameters = initial_values(
            {"hidden": nn.Linear(embedding_size, layers), "output": nn.Linear(layers, layers)}
        )
        if self._transform == "centred":
            for name in ("output.weight", "output.bias"):
                parameters[name].zero_()
        if self._transform == "affine":
            # β starts at zero: at the default values it would swamp the weights that it shifts.
            parameters["shift.weight"] = torch.zeros(layers, layers)
            parameters["shift.bias"] = torch.zeros(layers)
        return parameters

    def gamma(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        """[task, layer] γ for a [task, feature] embedding."""
        return _squash(self._output("output", parameters, embedding), self._transform)

    def apply(self, parameters: Parameters, weights: Parameters, embedding: Tensor) -> Parameters:
        weights = _by_layer(torch.mul, weights, self.gamma(parameters, embedding))
        if self._transform == "affine":
            weights = _by_layer(torch.add, weights, self._output("shift", parameters, embedding))
        return weights

    def _output(self, name: str, parameters: Parameters, embedding: Tensor) -> Tensor:
        hidden = (embedding @ parameters["hidden.weight"].T + parameters["hidden.bias"]).relu()
        return hidden @ parameters[f"{name}.weight"].T + parameters[f"{name}.bias"]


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


def choose_attenuator(settings: InnerLoopSettings) -> TaskAttenuator | StaticAttenuator | None:
    if settings.attenuation == "none":
        return None
    if settings.attenuation == "task":
        return TaskAttenuator(settings)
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
