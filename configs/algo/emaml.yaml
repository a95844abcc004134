# E-MAML: the episodes before adaptation get credit for what follows.
name: emaml
outer: emaml
