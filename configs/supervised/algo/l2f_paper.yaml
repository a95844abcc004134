# L2F as in its authors' code, with raw gradient means.
name: l2f_paper
attenuation: task
normalise_embedding: false
