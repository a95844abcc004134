# Ablation: a learned γ for each parameter, the same for all tasks.
name: l2f_static_parameter
attenuation: static
transform: scale
scope: parameter
