"""FS10's fifteen manipulation tasks: their names, our MuJoCo scenes, and the RLBench adapter."""

from metarl_l2f.envs.fs10.config import Fs10MujocoSettings

SETTINGS = (Fs10MujocoSettings,)
