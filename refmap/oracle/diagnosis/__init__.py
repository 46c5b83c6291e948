"""From answers that differ to their causes."""
