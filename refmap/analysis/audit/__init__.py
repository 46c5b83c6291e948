"""Which evaluator would have printed a number."""
