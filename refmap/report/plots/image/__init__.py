"""Drawing one image: its picture, and its objects by outcome."""
