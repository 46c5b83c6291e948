"""Explanations beyond one change or mistake: fitted numbers, and pairs."""
