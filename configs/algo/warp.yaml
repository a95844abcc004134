# Warp-MAML: learned layers, fixed during adaptation, precondition the gradient.
name: warp
warp: true
