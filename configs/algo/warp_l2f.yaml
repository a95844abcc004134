# Warp-MAML with L2F.
name: warp_l2f
warp: true
attenuation: task
