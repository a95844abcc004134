# L2F's Figures 5b and 5c, with RL² and the baselines of MAML's Figure 5.
envs: [halfcheetah_dir, halfcheetah_vel]
seeds: [1, 2, 3]
# As in MAML's code: replayed actions, and plain steps for the baselines.
settings: {algo.replay: actions, eval.checkpoint: last, eval.baseline_kl: null}
methods:
  L2F, two batches: {algo: l2f_resample}
  MAML: {algo: maml, tuned: none}
  RL²: {algo: rl2, eval.checkpoint: auto}
  random start: {algo: random, seed: 1}
  pretrained: {algo: pretrain, seed: 1}
  oracle: {algo: oracle, seed: 1}
# From the result files of MAML's code.
published:
  halfcheetah_dir:
    MAML: [-50.7, 293.2, 313.5, 315.7]
    random start: [null, null, null, 86.2]
    pretrained: [null, null, null, 19.6]
    oracle: [442.7]
  halfcheetah_vel:
    MAML: [-129.5, -78.6, -66.6, -60.8]
    random start: [null, null, null, -230.8]
    pretrained: [null, null, null, -133.6]
    oracle: [-54.5]
