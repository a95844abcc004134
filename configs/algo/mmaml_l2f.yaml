# Multimodal MAML with L2F.
name: mmaml_l2f
modulation: true
outer: promp
attenuation: task
