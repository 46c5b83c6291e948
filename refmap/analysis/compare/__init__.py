"""One dataset under several protocols."""
