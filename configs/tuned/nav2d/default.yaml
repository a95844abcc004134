# @package _global_
# As in MAML's code.
algo:
  inner_rate: 0.5
eval:
  episodes: 40
  # A pretrained policy ends with hardly any noise, so a useful step has a large KL.
  baseline_kl: 1000
