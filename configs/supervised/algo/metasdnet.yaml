# @package _global_
# MetaSDNet: a tracker that scores boxes, on task=videos.
model:
  backbone: sdnet
algo:
  name: metasdnet
  learned_rates: parameter
