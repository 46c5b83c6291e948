"""The general reader, which finds numbers by the names of their metrics in any text."""
