"""CREST's network: fewer channels, and one filter that answers where the target is."""

from torch import Tensor, nn

from metarl_l2f.common.tensors import Parameters
from metarl_l2f.supervised.model_settings import ModelSettings
from metarl_l2f.supervised.networks.layers import Layers, Spec
from metarl_l2f.supervised.tasks.episodes import Shape

# In cells of a feature map, which is a little more than the target.
FILTER_SIZE = 7


class Crest:
    def __init__(self, settings: ModelSettings, shape: Shape) -> None:
        channels, height, width = shape.inputs
        self._kept = settings.channels or 64
        self.specs = {
            "reduce.weight": Spec((self._kept, channels, 1, 1), "body", nn.init.xavier_uniform_),
            # From zero, so that even before meta-training one step makes it a template.
            "filter.weight": Spec(
                (1, self._kept, FILTER_SIZE, FILTER_SIZE), "head", nn.init.zeros_
            ),
        }
        self.activations = (channels + self._kept) * height * width

    def features(self, weights: Parameters, inputs: Tensor, reference: int | None = None) -> Tensor:
        layers = Layers(weights, inputs.shape[0])
        return layers.conv("reduce", layers.as_images(inputs), self._kept, size=1)

    def head(self, weights: Parameters, features: Tensor) -> Tensor:
        """[task, example, y, x] responses."""
        layers = Layers(weights, features.shape[1] // self._kept)
        return layers.conv("filter", features, 1, FILTER_SIZE).transpose(0, 1)
