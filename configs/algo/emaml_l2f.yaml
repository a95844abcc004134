# E-MAML with L2F.
name: emaml_l2f
outer: emaml
attenuation: task
