# Attempts to make L2F win at MAML's number of episodes, scored on validation tasks.
envs: [nav2d]
seeds: [1, 2, 3]
settings: {algo.transform: sigmoid, eval.split: validation, eval.checkpoint: last}
methods:
  MAML: {algo: maml}
  MAML, limited: {algo: maml, algo.name: maml_limited, algo.limit_unadapted: true}
  probe: {algo.name: probe, algo.probe_share: 0.25}
  probe, rich: {algo.name: probe_rich, algo.probe_share: 0.25, algo.embedding: rich}
  probe, limited: {algo.name: probe_limited, algo.probe_share: 0.25, algo.limit_unadapted: true}
  probe, rich, limited:
    algo.name: probe_rich_limited
    algo.probe_share: 0.25
    algo.embedding: rich
    algo.limit_unadapted: true
