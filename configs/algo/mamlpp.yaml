# MAML++: a learned rate for each layer and step, and a loss on every step.
name: mamlpp
learned_rates: layer
multi_step_iterations: 15
