# Ablation: γθ + β, without the sigmoid.
name: l2f_affine
attenuation: task
transform: affine
