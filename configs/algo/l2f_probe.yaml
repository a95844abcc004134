# L2F on MAML's number of episodes: a quarter of them give the attenuation, and the rest the step.
name: l2f_probe
attenuation: task
probe_share: 0.25
