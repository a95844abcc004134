# Second-order MAML-TRPO.
name: maml
