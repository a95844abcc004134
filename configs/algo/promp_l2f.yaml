# ProMP with L2F.
name: promp_l2f
outer: promp
attenuation: task
