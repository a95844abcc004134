# L2F with normalised gradient means, and fresh episodes after attenuation.
name: l2f
attenuation: task
