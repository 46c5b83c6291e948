"""Testing another evaluator against the kernel."""
