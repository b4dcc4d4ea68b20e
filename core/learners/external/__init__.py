"""Users' functions, modules and estimators as learners."""
