"""FS10's fifteen manipulation tasks: their names, our MuJoCo scenes, and the RLBench adapter."""
