"""The fields of a MuJoCo model that `env.vary` can name."""

from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from metarl_l2f.common.errors import UserError
from metarl_l2f.envs.family import Array

# Those that MuJoCo allows to change in a compiled model, and what a row of each belongs to.
FIELDS = {
    "body": ("body_mass", "body_inertia", "body_ipos", "body_gravcomp"),
    "geom": ("geom_friction", "geom_solref", "geom_solimp"),
    "joint": ("jnt_stiffness", "jnt_range", "dof_damping", "dof_armature", "dof_frictionloss"),
    "actuator": ("actuator_gear", "actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
    "tendon": ("tendon_stiffness", "tendon_damping"),
}
COUNTS = {"body": "nbody", "geom": "ngeom", "joint": "njnt", "actuator": "nu", "tendon": "ntendon"}
OPTIONS = ("gravity", "density", "viscosity", "wind.0", "wind.1", "wind.2")
MAY_BE_NEGATIVE = ("gravity", "wind", "body_ipos", "jnt_range", "actuator")


def plain_name(name: str) -> str:
    """`model.opt.gravity` is `gravity`."""
    return name.removeprefix("model.").removeprefix("opt.")


class ModelFields:
    """A name of one number takes its value. A name of several takes a factor on all of them."""

    def __init__(self, model: Any) -> None:
        self._places = dict(_places(model))
        self._original = {field: getattr(model, field).copy() for field, _ in self._places.values()}
        self.names = [*OPTIONS, *self._places]

    def check(self, name: str, value: Any) -> None:
        field = plain_name(name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise UserError(f"env.vary.{name} has {value!r}, and MuJoCo needs one number.")
        if field.startswith(("body_mass", "body_inertia")) and value <= 0:
            raise UserError(f"env.vary.{name} has {value}. Keep it above 0.")
        if value < 0 and not field.startswith(MAY_BE_NEGATIVE):
            raise UserError(f"env.vary.{name} has {value}. Keep it at 0 or above.")
        if field in self._places and self._is_factor(field) and not self._at(field).any():
            raise UserError(
                f"env.vary.{name} is a factor on the model's values, which are all 0. Name one "
                "entry to set it, by adding the name of its body, geom or joint."
            )

    def apply(self, model: Any, data: Any, task: Mapping[str, float]) -> None:
        values = {plain_name(name): value for name, value in task.items()}
        for field in {self._places[name][0] for name in values.keys() & self._places}:
            getattr(model, field)[:] = self._original[field]
        for name, value in sorted(values.items()):  # a whole field before its entries
            if name == "gravity":
                model.opt.gravity[2] = -abs(value)
            elif name.startswith("wind."):
                model.opt.wind[int(name[-1])] = value
            elif name in OPTIONS:
                setattr(model.opt, name, value)
            else:
                field, index = self._places[name]
                array = getattr(model, field)
                array[index] = value * array[index] if self._is_factor(name) else value
        self._follow_masses(model, values)
        mujoco.mj_setConst(model, data)  # subtree masses, and the solver's scales

    def _follow_masses(self, model: Any, values: Mapping[str, float]) -> None:
        """A heavier body of the same shape has more inertia, unless that is varied itself."""
        if {name.partition(".")[0] for name in values} & {"body_mass", "body_inertia"} == {
            "body_mass"
        }:
            before = self._original["body_mass"]
            ratios = np.divide(model.body_mass, before, np.ones_like(before), where=before > 0)
            model.body_inertia[:] = self._original["body_inertia"] * ratios[:, None]

    def _at(self, name: str) -> Array:
        field, index = self._places[name]
        return np.asarray(self._original[field][index])

    def _is_factor(self, name: str) -> bool:
        return "." not in name or self._at(name).size > 1


def _places(model: Any) -> Iterator[tuple[str, tuple[str, Any]]]:
    """Each name, with its field and its index in that."""
    for kind, fields in FIELDS.items():
        owners = [
            getattr(model, kind)(i).name or str(i) for i in range(getattr(model, COUNTS[kind]))
        ]
        for field in fields if owners else ():
            yield field, (field, ...)
            array = getattr(model, field)
            for number, owner in enumerate(owners):
                row = model.dof_jntid == number if field.startswith("dof") else number
                yield f"{field}.{owner}", (field, row)
                for column in range(array.shape[1] if array.ndim == 2 else 0):
                    yield f"{field}.{owner}.{column}", (field, (row, column))
