# ProMP: a low-variance meta-gradient, with clipped Adam steps in place of TRPO.
name: promp
outer: promp
