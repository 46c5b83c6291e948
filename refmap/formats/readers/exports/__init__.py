"""What labelling tools and Darknet export."""
