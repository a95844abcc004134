"""A user's own `nn.Module` as a network."""

import copy

import torch
from torch import Tensor, nn

from metarl_l2f.common.errors import UserError
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.common.user_module import PerTask, frozen, in_order_of_use, materialised, trainable
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.hashing import tensor_digest
from metarl_l2f.supervised.config import Config
from metarl_l2f.supervised.networks.layers import Role, Spec
from metarl_l2f.supervised.tasks.episodes import Shape

BatchNorm = nn.modules.batchnorm._BatchNorm
# Activations are unknown until the module runs. This many for each input value is a small CNN's.
ACTIVATIONS_PER_INPUT = 25
NAME = "The model"


class CustomNetwork:
    """Batch norm that is not frozen is learned, never adapted, and uses each batch's statistics."""

    def __init__(self, module: nn.Module, config: Config, shape: Shape, example: Tensor) -> None:
        settings = config.model
        if has_batch_norm(module) and settings.batch_norm != "transductive":
            raise UserError(
                "Batch norm in your own model is transductive. Leave model.batch_norm out, or for "
                "inductive results freeze it, or use GroupNorm or LayerNorm."
            )
        # Evaluation mode turns dropout off. Without running statistics, batch norm ignores it.
        module = _copied(module).to("cpu", torch.float32).eval()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self._module = materialised(module, NAME, example)
        for part in module.modules():
            if isinstance(part, BatchNorm) and not (
                settings.frozen_statistics and _is_frozen(part)
            ):
                torch.func.replace_all_batch_norm_modules_(part)
        order = 1 if config.algo.first_order else 2
        self._run, self._shape = PerTask(module, NAME, example, settings.vectorise, order), shape
        is_by_use = settings.head == "output"
        self.specs = _specs(module, in_order_of_use(module, example) if is_by_use else None)
        self.activations = ACTIVATIONS_PER_INPUT * torch.Size(shape.inputs).numel()

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        """The module cannot be cut in two, so all of it runs as the head."""
        return inputs

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        outputs = self._run(weights, features)
        expected = (features.shape[1], self._shape.outputs)
        if outputs.shape[1:] != expected:
            raise UserError(
                f"The model returned shape {tuple(outputs.shape[1:])} for inputs of shape "
                f"{tuple(features.shape[1:])}. These tasks need {expected}."
            )
        return outputs

    def code_hashes(self) -> dict[str, str]:
        """Of all that the model computes with and that no checkpoint holds."""
        module = self._module
        hashes = code_hashes(type(part) for part in module.modules())
        layers = " ".join(type(part).__name__ for part in module.modules())
        fixed = tensor_digest(frozen(module), layers)[:16]
        return hashes | {"the model's layers and frozen weights": fixed}


def has_batch_norm(module: nn.Module) -> bool:
    """Whether any layer normalises by the statistics of its batch."""
    if not isinstance(module, nn.Module):
        raise UserError(f"model should be an instance of nn.Module, and is {module!r}.")
    return any(isinstance(part, BatchNorm) and not _is_frozen(part) for part in module.modules())


def _is_frozen(norm: BatchNorm) -> bool:
    if norm.running_var is None or nn.parameter.is_lazy(norm.running_var):
        return False
    if norm.affine:
        return not any(parameter.requires_grad for parameter in norm.parameters())
    return bool((norm.running_var != 1).any())  # it has nothing to freeze but what it has measured


def _copied(module: nn.Module) -> nn.Module:
    """weight_norm keeps a computed weight on its layer, which cannot be copied with its graph."""
    attributes = (value for part in module.modules() for value in vars(part).values())
    # Detached for that reason. The next call computes it anew.
    computed = {
        id(one): one.detach() for one in attributes if torch.is_tensor(one) and not one.is_leaf
    }
    return copy.deepcopy(module, computed)


def _specs(module: nn.Module, used: list[str] | None) -> dict[str, Spec]:
    """The head is the layer of the last matrix in `used`, or without that the last declared."""
    learned = trainable(module)
    layers = {name: _layer(module, name) for name in learned}
    adapted = [name for name in used or learned if not isinstance(layers[name], BatchNorm)]
    if not adapted:
        raise UserError(
            "The model has only batch norm to learn, which never adapts. Unfreeze a layer."
        )
    # A scale or a temperature after the last matrix is no head on its own.
    matrices = [name for name in adapted if used and learned[name].ndim > 1]
    head = layers[(matrices or adapted)[-1]]

    def spec(name: str) -> Spec:
        layer = layers[name]
        role: Role = "head" if layer is head else "norm" if isinstance(layer, BatchNorm) else "body"
        return Spec(tuple(learned[name].shape), role, lambda new: new.copy_(learned[name]))

    return {name: spec(name) for name in learned}


def _layer(module: nn.Module, parameter: str) -> nn.Module:
    path = f".{parameter}".rpartition(".")[0].partition(".parametrizations")[0]
    return module.get_submodule(path.removeprefix("."))
