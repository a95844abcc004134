# Meta-Dataset's episodes on two sources. Needs task.root.
tasks: [meta_dataset]
seeds: [0]
settings:
  eval.checkpoint: last
  eval.backtrack: false
  task.sources: [cifar100, omniglot]
methods:
  proto_maml: {algo: proto_maml}
  proto_maml_l2f: {algo: proto_maml_l2f}
  fomaml: {algo: fomaml}
  fomaml_l2f: {algo: fomaml_l2f}
