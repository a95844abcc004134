# MAML++: a rate for each layer and step, batch norm for each step, and a loss on every step.
name: mamlpp
inner_steps: 5
learned_rates: layer
per_step_norm: true
multi_step_iterations: 7500
