"""A user's own `nn.Module` as a network."""

import copy

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.attenuation import Parameters
from metarl_l2f.errors import UserError
from metarl_l2f.supervised.networks.config import ModelSettings
from metarl_l2f.supervised.networks.layers import Role, Spec
from metarl_l2f.supervised.tasks.episodes import Shape
from metarl_l2f.user_code import blamed_on
from metarl_l2f.user_module import PerTask

BatchNorm = nn.modules.batchnorm._BatchNorm
# Activations are unknown until the module runs. This many for each input value is a small CNN's.
ACTIVATIONS_PER_INPUT = 25


class CustomNetwork:
    """The last module with parameters is the head. Batch norm is learned but never adapted."""

    def __init__(self, module: nn.Module, settings: ModelSettings, shape: Shape) -> None:
        if has_batch_norm(module) and settings.batch_norm != "transductive":
            raise UserError(
                "Batch norm in your own model is transductive. Leave model.batch_norm out, or for "
                "inductive results use GroupNorm or LayerNorm."
            )
        # Evaluation mode turns dropout off. Without running statistics, batch norm ignores it.
        module = copy.deepcopy(module).to("cpu", torch.float32).eval()
        torch.func.replace_all_batch_norm_modules_(module)
        self._vectorise, self._shape = settings.vectorise, shape
        self._run, self.specs = PerTask(module, settings.vectorise), _specs(module)
        self.activations = ACTIVATIONS_PER_INPUT * torch.Size(shape.inputs).numel()

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        """The module cannot be cut in two, so all of it runs as the head."""
        return inputs

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        how = "under torch.vmap (model.vectorise=false avoids that)" if self._vectorise else "alone"
        with blamed_on(f"The model, run {how},"):
            outputs = self._run(weights, features)
        expected = (features.shape[1], self._shape.outputs)
        if outputs.shape[1:] != expected:
            raise UserError(
                f"The model returned shape {tuple(outputs.shape[1:])} for inputs of shape "
                f"{tuple(features.shape[1:])}. These tasks need {expected}."
            )
        return outputs


def has_batch_norm(module: nn.Module) -> bool:
    if not isinstance(module, nn.Module):
        raise UserError(f"model should be an instance of nn.Module, and is {module!r}.")
    return any(isinstance(part, BatchNorm) for part in module.modules())


def _specs(module: nn.Module) -> dict[str, Spec]:
    learned = {name: value for name, value in module.named_parameters() if value.requires_grad}
    owners = {name: module.get_submodule(name.rpartition(".")[0]) for name in learned}
    adapted = [owner for owner in owners.values() if not isinstance(owner, BatchNorm)]
    if not adapted:
        raise UserError("The model has no parameter to adapt. Give it one with requires_grad=True.")

    def spec(name: str) -> Spec:
        owner = owners[name]
        role: Role = "head" if owner is adapted[-1] else "body" if owner in adapted else "norm"
        # Detached, since the meta-learner owns its copy of these values from here on.
        return Spec(tuple(learned[name].shape), role, lambda new: new.copy_(learned[name].detach()))

    return {name: spec(name) for name in learned}
