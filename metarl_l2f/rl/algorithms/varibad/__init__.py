"""VariBAD (Zintgraf et al.): a learned belief over tasks, and a policy that acts on it."""

from metarl_l2f.rl.algorithms.varibad.algorithm import Varibad

ALGORITHM = Varibad
