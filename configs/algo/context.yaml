# MAML's context-vector baseline: only extra inputs of the policy adapt.
name: context
adapted: context
