"""LEO's adaptation: the inner loop on latents, and then on the classifier that they decode to.

Each support example has its own latent and its own row of the classifier, and a class's logit is
the mean over its examples. L2F attenuates the first latents, and whatever the decoder gives.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from metarl_l2f.adaptation.inner_loop import task_gradients
from metarl_l2f.adaptation.l2f import gradient_sizes
from metarl_l2f.common.tensors import Parameters
from metarl_l2f.supervised.adapting import Adaptation, Examples
from metarl_l2f.supervised.losses import class_means, task_losses
from metarl_l2f.supervised.networks.leo import decoded, decoder_correlation, relations


class LeoAdaptation(Adaptation):
    """Without `noise`, as in evaluation, nothing is dropped and every sample is its mean."""

    def step(self, weights: Parameters, step: int) -> Parameters:
        if step >= self._algo.leo.latent_steps:
            return weights | super().step({"classifier": weights["classifier"]}, step)
        return self._from_latent(super().step({"latent": weights["latent"]}, step)["latent"])

    def support_loss(self, step: int, weights: Parameters) -> Tensor:
        if step < self._algo.leo.latent_steps:
            weights = self._from_latent(weights["latent"])
        logits = self._logits(weights["classifier"], self._inputs)
        batch = Examples(self._inputs, self._targets, logits)
        return self._inner.inner_loss(self._state, weights, self._summed_loss(logits), batch)

    def outputs(self, weights: Parameters, steps: int, queries: Tensor) -> Tensor:
        return self._logits((weights if steps else self._unattenuated)["classifier"], queries)

    def penalties(self, iterates: list[Parameters]) -> list[Tensor]:
        settings, (latent, log_std, normal) = self._algo.leo, self._encoded
        kl = (latent.square() - normal.square()) / 2 - log_std
        # Detached: the encoder is drawn to the adapted latents, and not they to it.
        drift = (iterates[0]["latent"] - iterates[-1]["latent"].detach()).square()
        own = (settings.kl * kl + settings.drift * drift).mean((1, 2))
        return [own + settings.orthogonality * decoder_correlation(self._shared)]

    @cached_property
    def _shared(self) -> Parameters:
        return self._state["fixed"]

    @cached_property
    def _encoded(self) -> tuple[Tensor, Tensor, Tensor]:
        """The first latents, their log standard deviations, and the normal values behind them."""
        by_example = relations(self._shared, self._dropped(self._inputs))
        by_class = class_means(by_example, self._targets, self.ways)
        mean, log_std = by_class.take_along_dim(self._targets[..., None], dim=1).chunk(2, dim=2)
        normal = self._normal(mean)
        return mean + log_std.exp() * normal, log_std, normal

    @cached_property
    def _unattenuated(self) -> Parameters:
        latent = self._encoded[0]
        return {"latent": latent, "classifier": self._decode(latent)}

    def _start(self, initial: Parameters) -> Parameters:
        return self._from_latent(self._attenuated("latent", self._encoded[0]))

    def _from_latent(self, latent: Tensor) -> Parameters:
        classifier = self._attenuated("classifier", self._decode(latent))
        return {"latent": latent, "classifier": classifier}

    def _attenuated(self, name: str, value: Tensor) -> Tensor:
        weights = self._unattenuated | {name: value}
        return self._inner.start(self._state, self.embedding, weights)[name]

    def _gradient_embedding(self, is_live: bool) -> Tensor:
        """Sizes, since both gradients sum to zero over the classes, as a softmax head's does."""

        def losses(weights: Parameters) -> Tensor:
            through_decoder, direct = (
                self._summed_loss(self._logits(classifier, self._inputs))
                for classifier in (self._decode(weights["latent"]), weights["classifier"])
            )
            return through_decoder + direct

        # Copies, so that the latents' gradient does not also come through the classifier.
        weights = {name: value.clone() for name, value in self._unattenuated.items()}
        return gradient_sizes(task_gradients(weights, losses, is_live))

    def _decode(self, latent: Tensor) -> Tensor:
        mean, std = decoded(self._shared, latent, self.ways)
        return mean + std * self._normal(mean)

    def _summed_loss(self, logits: Tensor) -> Tensor:
        return self._targets.shape[1] * task_losses(logits, self._targets)

    def _logits(self, classifier: Tensor, inputs: Tensor) -> Tensor:
        by_class = {"classifier": class_means(classifier, self._targets, self.ways)}
        return self._network.head(by_class, self._dropped(inputs))

    def _dropped(self, inputs: Tensor) -> Tensor:
        features, share = self._network.features({}, inputs), self._algo.leo.dropout
        if self._noise is None:
            return features
        kept = self._noise.random(features.shape, np.float32) >= share
        return features * torch.from_numpy(kept).to(features) / (1 - share)

    def _normal(self, like: Tensor) -> Tensor:
        if self._noise is None:
            return torch.zeros_like(like)
        return torch.from_numpy(self._noise.standard_normal(like.shape, np.float32)).to(like)
