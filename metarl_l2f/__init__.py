import metarl_l2f.envs
