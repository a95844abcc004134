# L2F, with normalised gradient means.
name: l2f
attenuation: task
