# L2F with one learned attenuation for all tasks.
name: l2f_static
attenuation: static
