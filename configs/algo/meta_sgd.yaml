# Meta-SGD: a learned rate for each parameter.
name: meta_sgd
learned_rates: parameter
