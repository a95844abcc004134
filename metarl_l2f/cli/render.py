"""Film a run: one task before and after each adaptation step, side by side."""

from metarl_l2f.cli import usage
from metarl_l2f.cli.arguments import parse_one
from metarl_l2f.cli.configure import for_stored_run
from metarl_l2f.errors import UserError
from metarl_l2f.rl.filming import VideoSettings, film
from metarl_l2f.rl.learner import open_learner
from metarl_l2f.rl.results import output_folder
from metarl_l2f.settings import Settings


class _Keys(Settings):
    video: VideoSettings = VideoSettings()


def main(arguments: list[str]) -> int:
    parser = usage.Parser("render", __doc__)
    parser.add_config_dir()
    keys = usage.STORED_RUN_KEYS | dict(usage.key_entries(_Keys()))
    keys["eval.KEY=VALUE"] = "As in evaluation, such as eval.steps=1 or eval.seed=2."
    parser.epilog = usage.section("keys", keys)
    flags = parser.parse_intermixed_args(arguments)

    choices = parse_one(flags.words)
    own = [key for key in choices if key.startswith("video.")]
    video = _Keys.parse({"video": {key.partition(".")[2]: choices.pop(key) for key in own}}).video
    if misplaced := sorted(choices.keys() & VideoSettings.model_fields):
        raise UserError(f"Unknown key '{misplaced[0]}'. Did you mean 'video.{misplaced[0]}'?")
    saved, config = for_stored_run(choices, flags.config_dir)
    with open_learner(config, filming=True) as learner:
        for path in film(learner, saved, video, output_folder(saved, config, "videos")):
            print(f"Wrote {path}")
    return 0
