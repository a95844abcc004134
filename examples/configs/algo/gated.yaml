name: gated
module: examples.gated:Gated
kwargs:
  limit: 4.0
