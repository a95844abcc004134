# L2F read literally: γ in (0, 1), raw gradient means, and no fresh episodes.
name: l2f_paper
attenuation: task
normalise_embedding: false
resample: false
transform: sigmoid
