"""Results as people and programs read them: tables, JSON, plots and a page."""
