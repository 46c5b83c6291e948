"""The executable specification of object-detection metrics."""
