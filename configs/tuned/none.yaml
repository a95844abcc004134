# @package _global_
# Without what was tuned for one method, so all have their environment's shared settings.
