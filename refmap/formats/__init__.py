"""Files and arrays into a dataset, with notices about what was read."""
