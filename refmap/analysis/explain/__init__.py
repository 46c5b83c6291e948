"""The decisions and the errors behind a result."""
