"""Protocols with changed conventions and mistakes, and their values on a dataset."""
