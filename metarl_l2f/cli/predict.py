"""Adapt a classifier to a few labelled pictures, and name new ones."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.display import show_table
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.choices import STEP_KEYS, Use, stored_run
from metarl_l2f.config.kinds import SUPERVISED
from metarl_l2f.config.overrides import parse_one
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.code import code_hashes
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.runs.labels import caption_lines, labels, request
from metarl_l2f.runs.origin import Origin
from metarl_l2f.runs.outputs import Place, publishing, run_home
from metarl_l2f.supervised.labelling import label_pictures

PATHS = {
    "support": "A folder with a folder of pictures for each class.",
    "images": "The picture to name, or a folder of them.",
}
SHOWN_ROWS = 20
USE = Use(
    "prediction",
    ignores=("task", "eval", "model"),
    reads=(*STEP_KEYS, "task.image_size", "task.invert"),
)


def main(arguments: list[str]) -> int:
    parser = usage.Parser("predict", __doc__)
    keys = {f"{key}=PATH": text for key, text in PATHS.items()} | usage.STORED_RUN_KEYS
    keys["eval.steps, eval.checkpoint"] = "As in evaluation."
    parser.epilog = usage.section("keys", keys)
    choices = parse_one(parser.parse_intermixed_args(arguments).words)
    for key, text in PATHS.items():
        if key not in choices:
            raise UserError(f"Add {key}=PATH. {text}")
    support, images = (Path(choices.pop(key)).expanduser() for key in PATHS)

    checkpoint, config = stored_run(SUPERVISED, choices, use=USE)
    now = Origin(code=code_hashes(config.code_sources()))
    labelled, inputs = label_pictures(checkpoint, config, support, images)
    rows = [
        {"image": str(one.image), "label": one.label, "probability": round(one.probability, 6)}
        for one in labelled
    ]

    file = Path(config.out or run_home(checkpoint)).expanduser()
    file = file if file.suffix.lower() == ".csv" else file / "predictions.csv"
    place = Place(file.parent, file.stem, is_typed=bool(config.out))
    with publishing(place, request(checkpoint, config, now, inputs=inputs)) as folder:
        write_atomically(folder / file.name, Table(rows).csv())
    print(*caption_lines(labels(checkpoint, config, now)), sep="\n")
    show_table(Table(rows[:SHOWN_ROWS]))
    if known := [one.label == one.truth for one in labelled if one.truth is not None]:
        print(
            f"Accuracy: {sum(known) / len(known):.1%}, or {sum(known):,} of the {len(known):,} "
            "pictures that lie in a class's folder and are not in the support."
        )
    print(f"Wrote {file}, with a row for each of {len(rows):,} pictures.")
    return 0
