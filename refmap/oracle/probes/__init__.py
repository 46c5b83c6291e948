"""Probes: for each convention and mistake, a few scenes whose answers reveal that one choice."""
