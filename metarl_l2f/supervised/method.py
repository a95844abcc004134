"""A model with its way of adapting. Everything that adapts to a support set goes through this."""

import numpy as np
from torch import Tensor

from metarl_l2f.supervised.adapting import Adaptation
from metarl_l2f.supervised.leo import LeoAdaptation
from metarl_l2f.supervised.model import Model
from metarl_l2f.supervised.networks.leo import Leo
from metarl_l2f.supervised.state import State


class Method(Model):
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
