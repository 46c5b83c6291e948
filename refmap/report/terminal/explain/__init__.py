"""What ``refmap explain`` prints."""
