# ANIL with L2F.
name: anil_l2f
adapted: head
attenuation: task
