"""Save a pretrained backbone's features of an image set, to train on with task=embeddings."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import parse_one
from metarl_l2f.cli.configure import training_config
from metarl_l2f.cli.display import counter
from metarl_l2f.cli.kinds import SUPERVISED
from metarl_l2f.errors import UserError
from metarl_l2f.supervised.data.embeddings import FILE_NAME
from metarl_l2f.supervised.extraction import ExtractionSettings, extract

KEYS = {
    "task=NAME task.root=DIR": "The set of images, with any other task.* key of training.",
    "out=DIR": "Where to write; by default features/NAME.",
    "device, workers": "As in training.",
}


def main(arguments: list[str]) -> int:
    parser = usage.Parser("extract-features", __doc__)
    parser.add_config_dir()
    parser.epilog = usage.section("keys", KEYS | dict(usage.key_entries(ExtractionSettings())))
    flags = parser.parse_intermixed_args(arguments)
    choices = parse_one(flags.words)
    own = [key for key in choices if key.split(".")[0] not in ("task", "out", "device", "workers")]
    settings = ExtractionSettings.parse({key: choices.pop(key) for key in own})
    config = training_config(SUPERVISED, choices, flags.config_dir)

    folder = Path(config.out or Path("features", config.task.name)).expanduser()
    if (folder / FILE_NAME).exists():
        raise UserError(f"{folder} already holds features. Choose another out, or delete them.")
    folder.mkdir(parents=True, exist_ok=True)  # fails now, and not after an hour
    with counter("Extracting features") as advance:
        found = extract(config, settings, advance)
    found.write(folder / FILE_NAME)
    train = usage.command_line(
        "train-supervised", "task=embeddings", f"task.root={folder}", "algo=leo_l2f"
    )
    images, width = found.features.shape
    print(
        f"Wrote {width} features for each of {images:,} images in {folder}. Train on them: {train}"
    )
    return 0
