"""The vectors, and an implementer's accepted deviations."""
