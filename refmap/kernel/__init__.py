"""The normative code: one module for each chapter of the specification, and no I/O."""
