"""The fast engine: the stages of ``refmap.reference`` on NumPy arrays, with no I/O.

The specification and the reference say what is right, and the tests hold this code equal to them.
"""
