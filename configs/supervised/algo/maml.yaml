# Second-order MAML.
name: maml
