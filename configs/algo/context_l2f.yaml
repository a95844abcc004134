# The context-vector baseline with L2F.
name: context_l2f
adapted: context
attenuation: task
