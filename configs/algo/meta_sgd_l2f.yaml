# Meta-SGD with L2F.
name: meta_sgd_l2f
learned_rates: parameter
attenuation: task
