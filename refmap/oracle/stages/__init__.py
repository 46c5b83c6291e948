"""Comparing what lies behind the means: one stage alone, or a drop-in's arrays."""
