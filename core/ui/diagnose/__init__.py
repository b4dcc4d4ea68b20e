"""The parts of the pages under Diagnose, which ask nothing of a learner but J."""
