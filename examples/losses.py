from metarl_l2f import AdaptationRule


class Curious(AdaptationRule):
    """The inner step also raises the policy's entropy."""

    def inner_loss(self, own, weights, loss, batch):
        return loss - 0.01 * batch.mean(batch.entropy)


class Decayed(AdaptationRule):
    """The outer update also keeps the initial weights small."""

    def outer_loss(self, own, initial, loss, batch):
        return loss + 1e-4 * sum(weight.square().sum() for weight in initial.values())
