"""PEARL (Rakelly et al.): SAC on a task's embedding, which is sampled from a posterior."""

from metarl_l2f.rl.algorithms.pearl.algorithm import Pearl

ALGORITHM = Pearl
