"""Pictures of a MuJoCo model in a given pose."""

import warnings

import mujoco

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array
from metarl_l2f.envs.opengl import MISSING_OPENGL

WIDTH, HEIGHT = 320, 240


class Camera:
    """OpenGL starts at the first picture, so training runs on machines without it."""

    def __init__(self, model: mujoco.MjModel, name: str) -> None:
        self._model = model
        self._name = name
        self._renderer: mujoco.Renderer = None

    def picture(self, qpos: Array, **fields: Array) -> Array:
        """`fields` are further parts of the pose, by their names in MjData."""
        if self._renderer is None:
            self._open()
        for name, value in {"qpos": qpos, **fields}.items():
            getattr(self._data, name)[:] = value
        mujoco.mj_forward(self._model, self._data)
        self._renderer.update_scene(self._data, self._name)
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _open(self) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # GLFW warns before it fails
                self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        except Exception as error:  # each backend fails with its own type
            raise UserError(f"{MISSING_OPENGL}\n  ({error})") from error
        self._data = mujoco.MjData(self._model)
        # These two take most of a software renderer's time.
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
