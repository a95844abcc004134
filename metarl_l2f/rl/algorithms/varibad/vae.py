"""Training the belief: each has to explain its whole trial, the future included.

The paper's loss for a trial of H steps is Σₜ [Σⱼ ℓ(decoder(zₜ, step j), step j) + β KL(qₜ ‖ qₜ₋₁)].
Here it is divided by H², and estimated from samples of t and j.
"""

import torch
from torch import Tensor

from metarl_l2f.common.tensors import Tree
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.mlp import MLP
from metarl_l2f.rl.algorithms.varibad.config import VaribadSettings
from metarl_l2f.rl.algorithms.varibad.network import BeliefNetwork, as_gaussian
from metarl_l2f.rl.algorithms.varibad.pieces import Pieces


class Vae:
    def __init__(self, settings: VaribadSettings, network: BeliefNetwork, spaces: Spaces) -> None:
        self._settings, self._network, self._spaces = settings, network, spaces
        shape = PolicySettings(hidden=settings.decoder_hidden)
        task_and_action = settings.latent + spaces.policy_outputs
        read = settings.latent if settings.rewards_by_place else task_and_action + spaces.features
        self._reward = MLP(shape, read + spaces.features, 1)
        self._transition = MLP(shape, task_and_action + spaces.features, spaces.features)

    def initial_weights(self, trial_steps: int) -> Tree:
        weights = self._network.initial_encoder(trial_steps)
        weights["reward"] = self._reward.initial_weights()
        if self._settings.transition_weight:
            weights["transition"] = self._transition.initial_weights()
        return weights

    def losses(self, weights: Tree, part: Pieces) -> Tensor:
        """Of rewards, next observations and the KL, each a mean over the sequences."""
        states = self._network.states(weights, part.first, part.inputs)
        beliefs = self._network.beliefs(weights, torch.cat([part.first[:, None], states], dim=1))
        # The earlier belief is not detached, as in the paper's code.
        earlier = torch.cat([beliefs[:, :1] * part.is_later[..., None], beliefs[:, 1:-1]], dim=1)
        kl = as_gaussian(beliefs[:, 1:]).kl(as_gaussian(earlier))

        chosen = beliefs[:, 1:].take_along_dim(part.times[..., None], dim=1)
        tasks = as_gaussian(chosen).sample(part.noise)
        actions = part.before[..., self._spaces.features :]
        moves = () if self._settings.rewards_by_place else (actions, part.changes)
        rewards = self.rewards(weights, tasks, *moves, part.after)
        reward_error = _errors(rewards, part.rewards) @ part.shares
        transition_error = torch.zeros_like(reward_error)
        if self._settings.transition_weight:
            changes = self._transition.shared(weights["transition"], _pairs(tasks, part.before))
            transition_error = _errors(changes, part.changes) @ part.shares
        sums = reward_error, transition_error, (kl * part.kl_weights).mean(1).sum()
        return torch.stack(sums) / len(states)

    def rewards(self, weights: Tree, tasks: Tensor, *steps: Tensor) -> Tensor:
        """[sequence, task, step, 1], for what the decoder reads of each step."""
        return self._reward.shared(weights["reward"], _pairs(tasks, torch.cat(steps, dim=-1)))


def _errors(decoded: Tensor, true: Tensor) -> Tensor:
    """[sequence] mean squared errors of [sequence, task, step, feature] predictions."""
    return (decoded - true[:, None]).square().mean((1, 2, 3))


def _pairs(tasks: Tensor, steps: Tensor) -> Tensor:
    """[sequence, task, step, feature]: each of a sequence's embeddings with each of its steps."""
    shape = len(tasks), tasks.shape[1], steps.shape[1], -1
    return torch.cat([tasks[:, :, None].expand(shape), steps[:, None].expand(shape)], dim=-1)
