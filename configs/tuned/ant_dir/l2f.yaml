# @package _global_
# As in study/ant_dir.yaml, but with the shared rate, since one seed stalls at that study's lower one.
algo:
  contrast: 0.3
  replay: noise
