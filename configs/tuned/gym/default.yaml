# @package _global_
# Nothing is known of the observations' scale.
policy:
  observations: running
