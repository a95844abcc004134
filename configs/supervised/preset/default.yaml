# @package _global_
# Settings tuned for the time to a result.
{}
