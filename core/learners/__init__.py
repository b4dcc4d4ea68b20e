"""The learner contract, classical smoothers and adapters."""
