"""A method on a policy: which meta-parameters it has, and how a task's weights follow from them.

Beside the inner loop's own sections there are these, which are meta-learned and never adapted:

    fixed.     ANIL's body, or with a context the whole network
    warp.      warp layers
    encoder.   MMAML's encoder

A task's *weights* are the adapted tensors together with the fixed ones. Warp layers, modulation
and a context are all linear, so they fold into a plain MLP, and rollouts know nothing of them.
"""

import itertools
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from metarl_l2f.adaptation.attenuation import Parameters, gradient_means, gradient_sizes
from metarl_l2f.adaptation.inner_loop import (
    InnerLoop,
    Loss,
    for_tasks,
    prefixed,
    section,
    shortened,
    task_gradients,
)
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.policies.config import PolicySettings
from metarl_l2f.policies.distributions import Distribution
from metarl_l2f.policies.networks import layer_names
from metarl_l2f.policies.policy import Policy
from metarl_l2f.rl.algo_config import AlgoSettings
from metarl_l2f.rl.modulation import initial_encoder, unit_scales
from metarl_l2f.rl.samples import Samples

HEAD = ("output.weight", "output.bias", "log_std")
# A rich embedding has every entry of the layers up to this size, such as the output's bias.
SMALL_LAYER = 32
HALVINGS = 20


class Evidence(NamedTuple):
    """What a method knows of each task before its first step. It is a constant of the update."""

    embedding: Tensor
    """[task, feature], as the attenuator reads it."""
    episodes: Tensor | None = None
    """What MMAML's encoder reads."""
    told: Tensor | None = None
    """[task, feature]: the task itself, for an oracle."""

    def of_tasks(self, tasks: slice) -> Self:
        optional = (None if field is None else field[tasks] for field in self[1:])
        return type(self)(self.embedding[tasks], *optional)


class Method:
    """Holds nothing that is learned: that is the `State`, which callers pass in."""

    def __init__(self, algo: AlgoSettings, policy: PolicySettings, spaces: Spaces) -> None:
        self.algo, self._spaces = algo, spaces
        self.policy, self.inner = Policy(policy, spaces), InnerLoop(algo)
        self._layers = layer_names(policy)
        self._widths = dict(zip(self._layers, policy.hidden, strict=False))
        self.probes = self.inner.reads_gradients and algo.resample
        """Whether the first batch only informs the start, and the first step gets another."""

    def initial_meta(self, told_features: int = 0) -> Parameters:
        """Drawn from torch's global generator."""
        algo, weights = self.algo, self.policy.initial_weights()
        adapted = {name: w for name, w in weights.items() if algo.adapted == "all" or name in HEAD}
        inputs = told_features
        if algo.adapted == "context":
            adapted, inputs = {"context": torch.zeros(algo.context_size)}, algo.context_size
        if inputs:
            units = len(weights[f"{self._layers[0]}.bias"])
            weights["context.weight"] = nn.init.xavier_uniform_(torch.empty(units, inputs))
        meta = self.inner.meta_parameters(adapted, self.embedding_size(adapted))
        meta |= prefixed("fixed.", {name: w for name, w in weights.items() if name not in adapted})
        if algo.warp:
            meta |= {f"warp.{layer}": torch.eye(width) for layer, width in self._widths.items()}
        if algo.modulation:
            features = self._spaces.features + self._spaces.action_size
            meta |= prefixed("encoder.", initial_encoder(features, self._widths))
        return meta

    def embedding_size(self, initial: Parameters) -> int:
        return self._embedding(for_tasks(initial, 1)).shape[1]

    def embedding(self, meta: Parameters, weights: Parameters, batch: Samples) -> Tensor:
        """[task, feature] statistics of the tasks' gradients, before they are normalised."""
        adapted, loss = self.adapted_part(meta, weights), self.loss_beside(weights, batch)
        return self._embedding(task_gradients(adapted, loss))

    def unadapted(self, meta: Parameters, evidence: Evidence) -> Parameters:
        """The weights that sample a task's first batch."""
        if not self.inner.reads_gradients:
            return self.start(meta, evidence._replace(episodes=None))
        return self.inner.initialisation(meta, len(evidence.embedding)) | _fixed(meta, evidence)

    def start(
        self, meta: Parameters, evidence: Evidence, initial: Parameters | None = None
    ) -> Parameters:
        """The weights that the first step starts from: attenuated, and modulated."""
        weights = self.inner.start(meta, evidence.embedding, initial) | _fixed(meta, evidence)
        if evidence.episodes is None:
            return weights
        scales = unit_scales(section(meta, "encoder."), evidence.episodes)
        return weights | prefixed("scale.", scales)

    def step(
        self, meta: Parameters, weights: Parameters, batch: Samples, step: int, factor: float = 1.0
    ) -> Parameters:
        """The gradient step with this number, counted from 0."""
        adapted, loss = self.adapted_part(meta, weights), self.loss_beside(weights, batch)
        return weights | self.inner.step(meta, adapted, loss, step, factor)

    def within_kl(
        self, before: Parameters, after: Parameters, batch: Samples, limit: float
    ) -> Parameters:
        """A step, shortened for each task until it moves the policy by no more than this KL."""
        old = self.distribution(before, batch.inputs)

        def is_near(weights: Parameters) -> Tensor:
            new: Any = self.distribution(weights, batch.inputs)
            return (batch.shares * old.kl(new)).sum(1) <= limit

        return shortened(before, after, is_near, HALVINGS)

    def adapted_part(self, meta: Parameters, weights: Parameters) -> Parameters:
        return {name: weights[name] for name in self.inner.layers(meta)}

    def loss_beside(self, weights: Parameters, batch: Samples) -> Loss:
        """The inner loss of the adapted tensors, with all others as in `weights`."""
        return lambda adapted: self.loss(batch, weights | adapted)

    def loss(self, batch: Samples, weights: Parameters) -> Tensor:
        """[task] −mean(A · log π) over a task's real steps. ProMP has π / π_old for log π."""
        distribution = self.distribution(weights, batch.inputs)
        if batch.scores is not None:
            return -(batch.shares * batch.advantages * distribution.along(batch.scores)).sum(1)
        if self.algo.outer == "promp":
            return -(batch.shares * batch.advantages * batch.ratios(distribution)).sum(1)
        return -(batch.shares * batch.advantages * distribution.log_prob(batch.actions)).sum(1)

    def with_fixed_noise(self, weights: Parameters, batch: Samples) -> Samples:
        """The batch for a step from these weights, if the outer update is to replay its noise.

        Other weights would have drawn other actions from the same noise. Replaying the actions
        instead credits θ with a change of the step that no fresh batch shows.
        """
        if self.algo.replay == "actions" or self.algo.outer == "promp":
            return batch
        with torch.no_grad():
            return batch._replace(
                scores=self.distribution(weights, batch.inputs).scores(batch.actions)
            )

    def distribution(self, weights: Parameters, inputs: Tensor) -> Distribution:
        return self.policy(self.folded(weights), inputs)

    def folded(self, weights: Parameters) -> Parameters:
        """The plain policy's weights that compute the same function."""
        if not self.algo.changes_network:
            return weights
        plain = dict(weights)
        if "context" in plain:
            shift = plain.pop("context.weight") @ plain.pop("context")[..., None]
            plain[f"{self._layers[0]}.bias"] = plain[f"{self._layers[0]}.bias"] + shift[..., 0]
        for layer, following in itertools.pairwise(self._layers):
            if (scale := plain.pop(f"scale.{layer}", None)) is not None:
                plain[f"{layer}.weight"] = scale[..., None] * plain[f"{layer}.weight"]
                plain[f"{layer}.bias"] = scale * plain[f"{layer}.bias"]
            if (warp := plain.pop(f"warp.{layer}", None)) is not None:
                plain[f"{following}.weight"] = plain[f"{following}.weight"] @ warp
        return plain

    def _embedding(self, gradients: Parameters) -> Tensor:
        # The mean gradient of a softmax head is zero.
        is_softmax = self.algo.adapted == "head" and self._spaces.choices
        columns = [gradient_sizes(gradients) if is_softmax else gradient_means(gradients)]
        if self.algo.embedding == "rich":
            entries = [gradient.reshape(len(gradient), -1) for gradient in gradients.values()]
            columns += [layer for layer in entries if layer.shape[1] <= SMALL_LAYER]
        return torch.cat(columns, dim=1)


def _fixed(meta: Parameters, evidence: Evidence) -> Parameters:
    shared = section(meta, "fixed.") | prefixed("warp.", section(meta, "warp."))
    told = {} if evidence.told is None else {"context": evidence.told}
    return for_tasks(shared, len(evidence.embedding)) | told
