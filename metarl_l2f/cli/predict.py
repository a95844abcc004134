"""Adapt a classifier to a few labelled pictures, and name new ones."""

from pathlib import Path

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import parse_one
from metarl_l2f.cli.configure import stored_run
from metarl_l2f.cli.display import show_table
from metarl_l2f.cli.kinds import SUPERVISED
from metarl_l2f.errors import UserError
from metarl_l2f.reporting.tables import Table
from metarl_l2f.runs.files import write_atomically
from metarl_l2f.supervised.labelling import label_pictures

PATHS = {
    "support": "A folder with a folder of pictures for each class.",
    "images": "The picture to name, or a folder of them.",
}
SHOWN_ROWS = 20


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

    saved, config = stored_run(SUPERVISED, choices)
    rows = [
        {"image": str(image), "label": label, "probability": round(probability, 6)}
        for image, label, probability in label_pictures(saved, config, support, images)
    ]

    file = Path(config.out or saved.folder.path).expanduser()
    file = file if file.suffix.lower() == ".csv" else file / "predictions.csv"
    write_atomically(file, Table(rows).csv())
    show_table(Table(rows[:SHOWN_ROWS]))
    print(f"Wrote {file}, with a row for each of {len(rows):,} pictures.")
    return 0
