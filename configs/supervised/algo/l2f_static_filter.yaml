# Ablation: a learned γ for each filter, the same for all tasks.
name: l2f_static_filter
attenuation: static
transform: scale
scope: filter
