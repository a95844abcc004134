# First-order MAML-TRPO.
name: fomaml
first_order: true
