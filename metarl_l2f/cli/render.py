"""Film a run: one task before and after each adaptation step, side by side."""

from metarl_l2f.cli import usage
from metarl_l2f.common.settings import Settings
from metarl_l2f.config.choices import Use, stored_run
from metarl_l2f.config.kinds import RL
from metarl_l2f.config.overrides import pop_section
from metarl_l2f.rl.setup import open_setup
from metarl_l2f.rl.video import VideoSettings, film
from metarl_l2f.runs.outputs import run_place

USE = Use("a video, which has video.tasks,", ignores=("eval.tasks",))


class _Keys(Settings):
    video: VideoSettings = VideoSettings()


def main(arguments: list[str]) -> int:
    keys = usage.STORED_RL_KEYS | dict(usage.key_entries(_Keys()))
    keys["eval.KEY=VALUE"] = "As in evaluation, such as eval.steps=1 or eval.seed=2."
    choices, directory = usage.read_choices("render", __doc__, keys, arguments)
    video = pop_section(choices, _Keys).video
    checkpoint, config = stored_run(RL, choices, directory, USE)
    with open_setup(config, filming=True) as setup:
        caption, files = film(setup, checkpoint, video, run_place(checkpoint, config, "videos"))
    print(caption, *(f"Wrote {file}" for file in files), sep="\n")
    return 0
