"""Task families. Importing this package registers the built-in ones with Gymnasium."""

import gymnasium

from metarl_l2f.envs.opengl import choose_headless_backend

choose_headless_backend()

for _id, _name in {
    "Navigation2D-v0": "nav2d",
    "HalfCheetahVel-v0": "halfcheetah_vel",
    "HalfCheetahDir-v0": "halfcheetah_dir",
    "AntVel-v0": "ant_vel",
    "AntDir-v0": "ant_dir",
    "AntGoal-v0": "ant_goal",
    "HopperParams-v0": "hopper_params",
    "WalkerParams-v0": "walker_params",
    "Bandit-v0": "bandit",
    "TabularMdp-v0": "tabular_mdp",
    "Gridworld-v0": "gridworld",
    "Semicircle-v0": "semicircle",
}.items():
    gymnasium.register(
        f"metarl_l2f/{_id}", "metarl_l2f.envs.single:SingleEnv", kwargs={"name": _name}
    )
for _version in (0, 1):
    gymnasium.register(
        f"metarl_l2f/FS10Mujoco-v{_version}",
        "metarl_l2f.envs.single:SingleEnv",
        kwargs={"name": "fs10_mujoco", "version": _version},
    )
