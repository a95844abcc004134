# @package _global_
# L2F's sinusoids, tested on ranges that training never sees.
defaults: [sinusoid, _self_]
task:
  name: sinusoid_disjoint
  waves:
    amplitude: [0.1, 3.0]
    frequency: [0.8, 1.0]
    phase: [0.0, 1.5707963267948966]
  test_waves:
    amplitude: [3.0, 5.0]
    frequency: [1.0, 1.2]
    phase: [1.5707963267948966, 3.141592653589793]
