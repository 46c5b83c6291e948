"""What evaluators print, read as claims. Each tool has a reader of its own."""
