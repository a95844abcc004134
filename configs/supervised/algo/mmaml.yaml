# Multimodal MAML: an encoding of the support set modulates the hidden layers.
name: mmaml
modulation: true
