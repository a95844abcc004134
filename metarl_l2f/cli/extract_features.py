"""Save a pretrained backbone's features of an image set, to train on with task=embeddings."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import counter
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.runs.outputs import chosen_place, publishing
from metarl_l2f.supervised.data.embeddings import FILE_NAME
from metarl_l2f.supervised.data.loading import load_images
from metarl_l2f.supervised.extraction import ExtractionSettings, extract
from metarl_l2f.supervised.task_settings import ImageSettings

KEYS = {
    "task=NAME task.root=DIR": "The set of images, with the task.* keys that say how to read it.",
    "out=DIR": "Where to write; by default features/NAME.",
    "device, workers": "As in training.",
}
EPISODE_KEYS = ("task.ways", "task.shots", "task.queries", "task.rotations", "task.invert")


def main(arguments: list[str]) -> int:
    keys = KEYS | dict(usage.key_entries(ExtractionSettings()))
    choices, directory = usage.read_choices("extract-features", __doc__, keys, arguments)
    own = [key for key in choices if key.split(".")[0] not in ("task", "out", "device", "workers")]
    settings = ExtractionSettings.parse({key: choices.pop(key) for key in own})
    if unused := [key for key in EPISODE_KEYS if key in choices]:
        raise UserError(
            f"{unused[0]} would change nothing: extraction draws no episodes. Leave it out."
        )
    config = training_config(SUPERVISED, choices, directory)
    if not isinstance(config.task, ImageSettings):
        raise UserError("Name a set of images, as in task=cifar_fs task.root=DIR.")

    place = chosen_place(config.out, Path("features", config.task.name), "features")
    pictures, folder = load_images(config.task), place.folder
    asked = [pictures.digest, pictures.classes, settings.plain()]
    with publishing(place, asked) as staging, counter("Extracting features") as advance:
        found = extract(config, pictures, settings, advance)
        found.write(staging / FILE_NAME)
    train = usage.command_line(
        "train-supervised", "task=embeddings", f"task.root={folder}", "algo=leo_l2f"
    )
    images, width = found.features.shape
    print(
        f"Wrote {width} features for each of {images:,} images in {folder}. Train on them: {train}"
    )
    return 0
