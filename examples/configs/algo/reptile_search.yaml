name: reptile_search
type: custom
module: examples.reptile_search:ReptileSearch
kwargs:
  spread: 0.3
