# First-order MAML.
name: fomaml
first_order: true
