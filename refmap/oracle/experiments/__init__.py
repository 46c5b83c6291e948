"""Finding what a difference needs, by changing a scene and asking again."""
