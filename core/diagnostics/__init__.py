"""A learner and a prompt in, a frozen result out."""
