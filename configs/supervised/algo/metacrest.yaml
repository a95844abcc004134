# @package _global_
# MetaCREST: a tracker that finds the peak of a filter's response, on task=videos.
model:
  backbone: crest
algo:
  name: metacrest
  learned_rates: parameter
  inner_rate: 0.03
