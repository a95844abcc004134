# First-order MAML with L2F.
name: fomaml_l2f
first_order: true
attenuation: task
