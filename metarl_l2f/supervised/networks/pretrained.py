"""A frozen image network in the format of transformers, from the Hugging Face Hub or a folder."""

import re
from pathlib import Path

import torch
from torch import Tensor

from metarl_l2f.common.errors import UserError, require_extra
from metarl_l2f.supervised.task_settings import DEFAULT_BACKBONE

HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"


class Pretrained:
    """Its methods take [image, 3, y, x] values from 0 to 1."""

    def __init__(self, name: str, device: torch.device) -> None:
        require_extra("vision", "A pretrained backbone", "transformers")
        advice = f"Give a model of images as transformers saves it, such as {DEFAULT_BACKBONE}."
        if not (Path(name).is_dir() or re.fullmatch(HUB_NAME, name)):
            raise UserError(f"The backbone {name} is neither a folder nor owner/model. {advice}")
        import transformers

        transformers.logging.set_verbosity_error()  # it would list the unused classifier
        transformers.logging.disable_progress_bar()
        try:
            # Only safetensors and the library's own classes, so nothing that it names is run.
            model, report = transformers.AutoModel.from_pretrained(
                name,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                dtype=torch.float32,
            )
            processing, _ = transformers.ImageProcessingMixin.get_image_processor_dict(name)
            moments = torch.tensor([processing["image_mean"], processing["image_std"]])
        except Exception as error:  # of the network, the hub, the files or the library
            raise UserError(
                f"The backbone {name} cannot be loaded ({type(error).__name__}: {error}). {advice}"
            ) from None
        if report["missing_keys"]:
            missing = min(report["missing_keys"])
            raise UserError(f"The backbone {name} has no weights for {missing}. {advice}")
        self._name, self._device = name, device
        self._model = model.to(device).eval().requires_grad_(False)
        self._mean, self._std = moments.to(device).view(2, -1, 1, 1)

    def pooled(self, images: Tensor) -> Tensor:
        """[image, feature], as the network's own classifier would read them."""
        try:
            return self._model(pixel_values=self._normalised(images)).pooler_output.flatten(1)
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(
                f"The backbone {self._name} gives no pooled features of {images.shape[2]}-pixel "
                f"images ({error}). Choose another size or backbone."
            ) from None

    def stage_widths(self, stages: int) -> list[int]:
        config = self._model.config
        if config.model_type != "resnet" or len(config.hidden_sizes) < stages:
            raise UserError(
                f"Tracking needs a ResNet of at least {stages} stages, and {self._name} is not "
                f"one. Use task.backbone={DEFAULT_BACKBONE}."
            )
        return list(config.hidden_sizes[:stages])

    def stage_outputs(self, images: Tensor, stages: int) -> list[Tensor]:
        """Of a ResNet's first stages, which spares the time of the others."""
        outputs = [self._model.embedder(self._normalised(images))]
        for stage in self._model.encoder.stages[:stages]:
            outputs.append(stage(outputs[-1]))
        return outputs[1:]

    def _normalised(self, images: Tensor) -> Tensor:
        return (images.to(self._device) - self._mean) / self._std
