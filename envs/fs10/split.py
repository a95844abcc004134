"""The tasks of FS10-V1, which the MuJoCo suite and the RLBench adapter share."""

# RLBench's class names, in snake case and in its order.
TRAINING_TASKS = (
    "reach_target",
    "close_box",
    "close_microwave",
    "plug_charger_in_power_supply",
    "toilet_seat_down",
    "take_umbrella_out_of_umbrella_stand",
    "put_umbrella_in_umbrella_stand",
    "slide_cabinet_open",
    "close_fridge",
    "pick_and_lift",
)
TEST_TASKS = ("open_box", "open_microwave", "unplug_charger", "toilet_seat_up", "open_fridge")
# The cabinet's variations are its right and left door. Other tasks' differ only in colour.
VARIATIONS = {"slide_cabinet_open": 2}
