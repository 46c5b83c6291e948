"""Each command's result, for a terminal."""
