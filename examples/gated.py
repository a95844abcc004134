import torch

from metarl_l2f import AdaptationRule


class Gated(AdaptationRule):
    """Meta-learns a gate on each weight's gradient, which starts at 1 and stays below `limit`."""

    def __init__(self, limit=2.0):
        self.limit = limit

    def parameters(self, initial):
        logit = torch.logit(torch.tensor(1 / self.limit))
        return {name: torch.full_like(weight, logit) for name, weight in initial.items()}

    def direction(self, own, weights, gradients, step):
        return {name: self.limit * own[name].sigmoid() * gradients[name] for name in gradients}
