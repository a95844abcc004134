"""An adapted policy as an ONNX graph, from the environment's observations to its actions."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.spaces import Spaces
from metarl_l2f.rl.adapting import Adapted

OPSET, EXAMPLE_ROWS = 18, 3
Counted = spaces.Discrete | spaces.MultiDiscrete


class Graph(nn.Module):
    """Takes [batch, ...] inputs, in the order of `examples`.

    A recurrent policy's `memory` is a mark, its carry and its last action. Zeros lack the mark,
    and stand for the memory that adapting left.
    """

    def __init__(self, adapted: Adapted, takes_noise: bool) -> None:
        super().__init__()
        self._act, self._spaces = adapted.actor.in_torch(), adapted.spaces
        self._parts, self._takes_noise = dict(_parts(adapted.spaces.observation)), takes_noise
        memory = adapted.actor.initial_memory((1, 1), adapted.spaces)
        self._adapted = [torch.tensor(np.atleast_3d(x)[0], dtype=torch.float32) for x in memory]
        self.is_recurrent = memory.carry.size > 0
        self.outputs = ["action", "next_memory"] if self.is_recurrent else ["action"]

    def examples(self, rows: int) -> dict[str, Tensor]:
        rng = np.random.default_rng(rows)
        found = {name: _example(part, rows, rng) for name, part in self._parts.items()}
        if self.is_recurrent:
            width = 1 + sum(part.shape[1] for part in self._adapted[:2])
            found |= {"memory": torch.zeros(rows, width), "reward": torch.zeros(rows)}
            found["starts"] = torch.ones(rows, dtype=torch.bool)
        if self._takes_noise:
            found["noise"] = torch.from_numpy(self._spaces.noise(rng, rows))
        return found

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        seen = torch.cat(list(map(_flat, self._parts.values(), inputs)), dim=1)
        history = self._history(*inputs[len(self._parts) :][:3]) if self.is_recurrent else None
        carry, last_action, reward, starts = history or [seen] * 4  # which it does not read
        policy, carry = self._act(*(x[None] for x in (carry, seen, last_action, reward, starts)))
        quiet = seen.new_zeros(seen.shape[0], self._spaces.policy_outputs)
        action = policy.sample((inputs[-1] if self._takes_noise else quiet)[None])[0]
        if not self.is_recurrent:
            return (_to_env(self._spaces, action),)
        memory = torch.cat([torch.ones_like(seen[:, :1]), carry[0], action.float()], dim=1)
        return _to_env(self._spaces, action), memory

    def _history(self, memory: Tensor, reward: Tensor, starts: Tensor) -> list[Tensor]:
        mark, *given = memory.split([1, *(part.shape[1] for part in self._adapted[:2])], dim=1)
        pairs = zip([*given, reward[:, None]], self._adapted, strict=True)
        carry, action, reward = (torch.where(mark > 0, own, adapted) for own, adapted in pairs)
        return [carry, action.long() if self._spaces.choices else action, reward[:, 0], starts]


def as_onnx(graph: Graph, about: Mapping[str, Any]) -> bytes:
    """Checked against the graph in torch, on a batch of another size than it was traced with."""
    import onnxruntime

    model = _traced(graph)
    # The exporter notes the source file and line of every operation.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        part.ClearField("metadata_props")
    for key, value in about.items():
        model.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False))
    content, inputs = model.SerializeToString(), graph.examples(EXAMPLE_ROWS + 2)
    session = onnxruntime.InferenceSession(content)
    found = session.run(None, {name: value.numpy() for name, value in inputs.items()})
    for own, expected in zip(found, graph(*inputs.values()), strict=True):
        if own.shape != expected.shape or not np.allclose(own, expected.numpy(), 1e-3, 1e-3):
            raise UserError(
                "The exported graph acts otherwise than the policy. Keep policy.module to "
                "operations that ONNX has, or use Run.adapt from Python."
            )
    return content


def _traced(graph: Graph) -> Any:
    inputs = graph.examples(EXAMPLE_ROWS)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the packages it lacks
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph.eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=graph.outputs,
                dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"This policy cannot be written as ONNX: {cause}\nIn policy.module, do not branch on "
            "a tensor's values. Or use Run.adapt from Python."
        ) from None
    assert program
    return program.model_proto


def _parts(space: Space[Any], name: str = "observation") -> Iterator[tuple[str, Space[Any]]]:
    """In the order in which Gymnasium flattens them."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(part, f"{name}.{key}")
    elif isinstance(space, spaces.Box | spaces.MultiBinary | Counted):
        yield name, space
    else:
        raise UserError(f"ONNX has no input for {space}. Wrap the observation as a Box.")


def _example(space: Space[Any], rows: int, rng: np.random.Generator) -> Tensor:
    shape = rows, *(space.shape or ())
    if isinstance(space, Counted):
        return torch.tensor(space.start + rng.integers(_counts(space), size=shape)).long()
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _counts(space: Any) -> Any:
    return space.n if isinstance(space, spaces.Discrete) else space.nvec


def _flat(space: Space[Any], values: Tensor) -> Tensor:
    values = values.reshape(values.shape[0], -1)
    if not isinstance(space, Counted):
        return values
    options = zip(np.ravel(space.start).tolist(), np.ravel(_counts(space)).tolist(), strict=True)
    columns = [values[:, i, None] == torch.arange(a, a + n) for i, (a, n) in enumerate(options)]
    return torch.cat(columns, dim=1).float()


def _to_env(own: Spaces, actions: Tensor) -> Tensor:
    """`Spaces.to_env`, in torch."""
    space = own.action
    actions = actions.reshape(actions.shape[0], *(space.shape or ()))
    if not isinstance(space, spaces.Box):
        return actions + torch.tensor(getattr(space, "start", 0))
    low, high, least, most = (torch.tensor(x).float() for x in (*own.span, space.low, space.high))
    scaled = ((high + low) / 2 + actions * (high - low) / 2).clamp(least, most)
    return scaled.round().long() if np.issubdtype(space.dtype, np.integer) else scaled
