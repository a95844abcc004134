"""MAML and its variants. algorithm.py has the iteration, and variant.py lists a method's pieces."""

from metarl_l2f.rl.algorithms.maml.algorithm import Maml

ALGORITHM = Maml
