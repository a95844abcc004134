# MAML++ with L2F.
name: mamlpp_l2f
learned_rates: layer
multi_step_iterations: 15
attenuation: task
