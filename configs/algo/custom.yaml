# Your own Algorithm, named by algo.module.
name: custom
type: custom
