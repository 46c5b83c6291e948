"""Where one model is better than another, on the same ground truth."""
