"""What labelling tools, spreadsheets and Darknet export."""
