# Baseline: one network trained on all tasks, then fine-tuned.
name: pretrain
baseline: fine_tune
