"""What a path holds, and the files that belong with it."""
