"""Questions about a number, answered by reading or rerunning the kernel."""
