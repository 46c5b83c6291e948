"""Using several cores: threads for work on arrays, and forks for parsing JSON."""
