# LEO with and without L2F. Needs task.root, a folder that extract-features wrote.
tasks: [embeddings]
seeds: [1, 2, 3]
settings:
  eval.checkpoint: best_validation
methods:
  leo: {algo: leo}
  leo_l2f: {algo: leo_l2f}
  nearest_prototype: {algo: nearest_prototype, seed: 0, eval.checkpoint: last}
tests:
  training classes: {eval.split: train}
