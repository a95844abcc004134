# Ablation: a learned γ for the whole network, the same for all tasks.
name: l2f_static_network
attenuation: static
transform: scale
scope: network
