"""Check this machine's CoppeliaSim and RLBench, name what is missing, and try all fifteen tasks."""

from metarl_l2f.cli import usage
from metarl_l2f.common.errors import UserError
from metarl_l2f.config.choices import training_config
from metarl_l2f.config.kinds import RL
from metarl_l2f.envs.rlbench.installation import checks
from metarl_l2f.rl.keys import Key
from metarl_l2f.rl.setup import open_setup

TRIAL = {"env": "rlbench_fs10", "env.horizon": 2, "algo": "maml", "workers": 1, "device": "cpu"}


def main(arguments: list[str]) -> int:
    if usage.Parser("check-rlbench", __doc__, "").parse_args(arguments).words:
        raise UserError("check-rlbench takes no settings. Leave them out.")
    found = list(checks())
    for what, holds, remedy in found:
        print(f"ok       {what}" if holds else f"MISSING  {what}\n         {remedy}")
    if missing := sum(not check.holds for check in found):
        raise UserError(f"{missing} of these are missing. Mend them, and check again.")

    print("Starting the simulator, and loading each task ...", flush=True)
    config, key = training_config(RL, TRIAL | {"rollouts.simulator_restarts": 0}), Key(0, "train")
    with open_setup(config, filming=True) as setup:
        (task,) = setup.rollouts.sample_tasks(1, key)
        print(
            f"ok       All fifteen reset. The widest has {setup.algorithm.spaces.features} values"
        )
        stage = next(setup.algorithm.adapt(setup.initial_state(), setup.rollouts, [task], 1, key))
        print(f"ok       The arm takes steps in {task['name']}")
        if not setup.rollouts.film(stage.actor, task, key, 1).frames[0].any():
            raise UserError("The camera's picture is black. Install Mesa's OpenGL drivers.")
    print("ok       The camera draws")
    return 0
