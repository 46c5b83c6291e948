"""Tables with one box a row: CSV, TSV, JSON records, JSON Lines and DataFrames."""
