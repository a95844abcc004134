"""Did it adapt? The first step's gain and its controls, each paired over tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from metarl_l2f.reporting.intervals import Estimate, estimate
from metarl_l2f.rl.evaluation import Scores

CONTROL_WORDS = {
    "wrong_task": "Adapted on another task",
    "attenuated_start": "Attenuated, without a step",
}


def gain_and_controls(scores: Scores) -> dict[str, Any]:
    if scores.returns.shape[1] < 2:
        return {"gain": None, "controls": {}}
    before, after = scores.returns[:, :2].T
    controls = {}
    for name, returns in scores.controls.items():
        played = ~np.isnan(returns)
        lead = estimate((after - returns)[played]).plain()
        controls[name] = estimate(returns[played]).plain() | {"step_1_lead": lead}
    return {"gain": estimate(after - before).plain(), "controls": controls}


def verdict_lines(results: Mapping[str, Any]) -> list[str]:
    if not results["gain"]:
        return []
    if not results["steps"][1]["episodes"]:
        return ["This policy does not adapt, so it has no gain."]
    gain = Estimate.read(results["gain"])
    words = {
        1: "above zero, so adapting helps",
        -1: "below zero, so adapting hurts",
        0: "not distinguishable from zero",
    }
    lines = [f"Gain from step 0 to 1, paired over tasks: {gain}, {words[gain.sign]}."]
    for name, control in results["controls"].items():
        lead = Estimate.read(control["step_1_lead"])
        compared = {1: "better", -1: "worse", 0: "not distinguishable from that"}[lead.sign]
        lines.append(
            f"{CONTROL_WORDS[name]}: {Estimate.read(control)}. "
            f"Step 1 is {compared}; its lead is {lead}."
        )
    return lines
