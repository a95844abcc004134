# Ablation: γ without the sigmoid.
name: l2f_scale
attenuation: task
transform: scale
