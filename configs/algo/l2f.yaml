# L2F on MAML's number of episodes. It reads gradients and rewards, and attenuates every unit.
name: l2f
attenuation: task
transform: centred
probe_share: 0.25
embedding: rich
reward_spans: 4
attenuator_width: 32
per_unit: true
