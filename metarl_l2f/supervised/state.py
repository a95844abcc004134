"""What a supervised run has learned, and taking it from a checkpoint."""

import torch

from metarl_l2f.common.tensors import Parameters, Tree, filled, flattened, under
from metarl_l2f.runs.checkpoints import check_shapes

State = Tree
"""The groups of meta-parameters, L2F's scale and, in training, the moments of `adam`."""

TRAINING_ONLY = ("classifier.", "adam.")


def restored(like: State, stored: Parameters) -> State:
    expected = flattened(like)
    wanted = {n: x for n, x in stored.items() if n in expected or not n.startswith(TRAINING_ONLY)}
    for name in wanted.keys() & expected.keys():
        if name.endswith((".head.weight", ".head.bias")):
            # Episodes number their classes at random, so no row belongs to any class, and a
            # head for another number of ways can leave rows out or repeat them.
            wanted[name] = wanted[name][torch.arange(len(expected[name])) % len(wanted[name])]
    check_shapes(wanted, expected, "task and model")
    return filled(like, wanted)


def with_body(state: State, stored: Parameters) -> State:
    """With another run's network up to the head, whichever of its layers that run adapted."""
    own = _body(state["initial"] | state["fixed"])
    found = _body(under("initial", stored) | under("fixed", stored))
    check_shapes(found, own, "run's model, whose model.start_from names it")
    return state | {group: filled(state[group], found) for group in ("initial", "fixed")}


def _body(layers: Parameters) -> Parameters:
    return {name: value for name, value in layers.items() if ".head." not in f".{name}"}
