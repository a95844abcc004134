# l2f_resample on one batch: a quarter of it gives the attenuation, and the rest the step.
name: l2f_probe
attenuation: task
probe_share: 0.25
