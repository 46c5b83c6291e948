"""Making and shrinking the scenes that an evaluator is asked about."""
