"""MMAML's encoders, from a support set to its [task, feature] code."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from metarl_l2f.common.tensors import Parameters, for_tasks
from metarl_l2f.supervised.networks.layers import Layers, Tracer
from metarl_l2f.supervised.tasks.episodes import Shape

LSTM_WIDTH, LSTM_LAYERS = 40, 2


class SequenceEncoder:
    """A bidirectional LSTM over (input, target) pairs. Its top layer's ends are the code."""

    code_size = 2 * LSTM_WIDTH

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def initial_parameters(self) -> Parameters:
        inputs = torch.Size(self._shape.inputs).numel() + self._shape.outputs
        module = nn.LSTM(inputs, LSTM_WIDTH, LSTM_LAYERS, bidirectional=True)
        # Detached, since only PyTorch's default initial values are wanted from the module.
        return {name: value.detach() for name, value in module.named_parameters()}

    def __call__(self, parameters: Parameters, inputs: Tensor, targets: Tensor) -> Tensor:
        if self._shape.is_classification:
            targets = functional.one_hot(targets, self._shape.outputs)
        pairs = torch.cat([inputs.reshape(*inputs.shape[:2], -1), targets], dim=2)
        blank = pairs.new_zeros(2 * LSTM_LAYERS, len(pairs), LSTM_WIDTH)
        _, final, _ = torch.lstm(
            pairs,
            (blank, blank),
            list(parameters.values()),
            has_biases=True,
            num_layers=LSTM_LAYERS,
            dropout=0.0,
            train=True,
            bidirectional=True,
            batch_first=True,
        )
        return torch.cat([final[-2], final[-1]], dim=1)


class ImageEncoder:
    """Four strided convolutions and a linear layer, averaged over the images. Labels go unused."""

    code_size = 128

    def __init__(self, shape: Shape) -> None:
        self._shape = shape

    def initial_parameters(self) -> Parameters:
        tracer = Tracer()
        self._encode(tracer, torch.zeros(1, 0, *self._shape.inputs))
        return {name: spec.fresh() for name, spec in tracer.specs.items()}

    def __call__(self, parameters: Parameters, inputs: Tensor, targets: Tensor) -> Tensor:
        return self._encode(Layers(for_tasks(parameters, len(inputs)), len(inputs)), inputs)

    def _encode(self, layers: Layers, inputs: Tensor) -> Tensor:
        x = layers.as_images(inputs)
        for block, channels in enumerate((32, 64, 128, 256), start=1):
            x = layers.conv(f"conv{block}", x, channels, stride=2)
            x = layers.batch_norm(f"norm{block}", x).relu()
        pooled = layers.as_vectors(x.mean((2, 3), keepdim=True))
        return layers.linear("linear", pooled, self.code_size).relu().mean(1)


def choose_encoder(shape: Shape) -> SequenceEncoder | ImageEncoder:
    return ImageEncoder(shape) if len(shape.inputs) == 3 else SequenceEncoder(shape)
