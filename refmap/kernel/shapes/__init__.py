"""Shapes other than boxes. Each supplies overlap and size; later stages never see which."""
