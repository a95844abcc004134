# Ablation: γ from the mean class prototype in place of the gradients.
name: l2f_prototypes
attenuation: task
embedding: prototypes
