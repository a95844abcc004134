# L2F read literally: raw gradient means, and no fresh episodes.
name: l2f_paper
attenuation: task
normalise_embedding: false
resample: false
