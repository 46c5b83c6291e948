"""Calling an evaluator under test."""
