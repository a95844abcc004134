"""Learners that know their family's prior, and so need no training."""

from metarl_l2f.rl.algorithms.references.algorithm import Reference

ALGORITHM = Reference
