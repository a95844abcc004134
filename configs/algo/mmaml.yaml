# Multimodal MAML: an encoding of the first episodes scales the hidden layers.
name: mmaml
modulation: true
outer: promp
