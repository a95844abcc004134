"""Many runs: doing them as a study, and comparing any that have finished."""
