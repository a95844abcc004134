# L2F's Table 10 and Figures 5a and 6, with RL² and the baselines of MAML's Figure 4.
envs: [nav2d]
seeds: [1, 2, 3, 4, 5]
settings: {eval.checkpoint: last}
methods:
  MAML: {algo: maml, tuned: none}
  MMAML: {algo: mmaml}
  MAML++: {algo: mamlpp}
  Warp-MAML: {algo: warp}
  L2F, two batches: {algo: l2f_resample}
  L2F, two batches, γ below 1: {algo: l2f_resample, algo.transform: sigmoid}
  Warp-MAML + L2F: {algo: warp_l2f, algo.transform: sigmoid}
  RL²: {algo: rl2, eval.checkpoint: auto}
  random start: {algo: random, seed: 1}
  pretrained: {algo: pretrain, seed: 1}
  oracle: {algo: oracle, seed: 1}
tests:
  shifted start: {env.start: shifted}
paths: [MAML, "L2F, two batches", RL²]
# The methods' figures are from L2F's paper, and the baselines' from MAML's.
published:
  nav2d:
    MAML: [null, -32.6, -25.7, -20.7]
    MMAML: [null, -25.8, -23.7, -19.7]
    MAML++: [null, -36.3, -27.3, -18.6]
    Warp-MAML: [null, -26.7, -22.9, -17.7]
    L2F, two batches: [null, -24.2, -19.6, -16.5]
    Warp-MAML + L2F: [null, -21.4, -17.2, -15.4]
    random start: [null, null, null, -46.8]
    oracle: [-2.3]
