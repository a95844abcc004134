"""L2F's attenuation: each tensor of the initialisation is scaled by its own γ in (0, 1).

A *layer* is one tensor, so a weight matrix and its bias have a γ each.
"""

import torch
from torch import Tensor, nn

Parameters = dict[str, Tensor]

SCALE_DECAY = 0.9
SCALE_FLOOR = 1e-8
EMBEDDING_LIMIT = 5.0
# A mean below this share of its gradient's root mean square is rounding error.
ROUNDING = 1e-6


class TaskAttenuator:
    """γ = sigmoid(W₂ relu(W₁u + b₁) + b₂), where u is a task's embedding."""

    def initial_parameters(self, layers: int) -> Parameters:
        return {
            # Detached, since only PyTorch's default initial values are wanted from the module.
            f"{layer}.{name}": value.detach()
            for layer in ("hidden", "output")
            for name, value in nn.Linear(layers, layers).named_parameters()
        }

    def __call__(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        """[task, layer] γ for a [task, layer] embedding."""
        hidden = (embedding @ parameters["hidden.weight"].T + parameters["hidden.bias"]).relu()
        return (hidden @ parameters["output.weight"].T + parameters["output.bias"]).sigmoid()


class StaticAttenuator:
    """One learned γ a layer, the same for every task."""

    def initial_parameters(self, layers: int) -> Parameters:
        return {"logits": torch.zeros(layers)}

    def __call__(self, parameters: Parameters, embedding: Tensor) -> Tensor:
        return parameters["logits"].sigmoid().expand(len(embedding), -1)


def attenuate(weights: Parameters, gamma: Tensor) -> Parameters:
    """Scale [task, ...] weights by [task, layer] γ."""
    return {
        name: weight * layer_gamma.view(-1, *[1] * (weight.ndim - 1))
        for (name, weight), layer_gamma in zip(weights.items(), gamma.unbind(1), strict=True)
    }


def gradient_means(gradients: Parameters) -> Tensor:
    """The raw [task, layer] embedding: the mean of each layer's signed gradient."""
    means = []
    for gradient in gradients.values():
        entries = gradient.reshape(len(gradient), -1)
        mean = entries.mean(1)
        # A softmax head's mean is zero but for rounding, which normalising would blow up.
        means.append(mean * (mean.abs() > ROUNDING * entries.square().mean(1).sqrt()))
    return torch.stack(means, dim=1)


def updated_mean_square(mean_square: Tensor, means: Tensor) -> Tensor:
    """The [layer] running mean square over tasks, which starts from the first non-zero batch."""
    current = means.square().mean(0)
    blended = SCALE_DECAY * mean_square + (1 - SCALE_DECAY) * current
    return torch.where(mean_square > 0, blended, current)


def normalised(means: Tensor, mean_square: Tensor) -> Tensor:
    scale = mean_square.sqrt().clamp(min=SCALE_FLOOR)
    return (means / scale).clamp(-EMBEDDING_LIMIT, EMBEDDING_LIMIT)
