# Ablation: a learned γ for each layer, the same for all tasks, starting at 1.
name: l2f_static
attenuation: static
transform: scale
