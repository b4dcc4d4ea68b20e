"""What J says about a learner as a Bayesian: its prior, its posterior, and whether it is one."""
