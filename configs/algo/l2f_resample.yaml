# L2F with a γ for each layer, from normalised gradient means, and a second batch after attenuation.
name: l2f_resample
attenuation: task
