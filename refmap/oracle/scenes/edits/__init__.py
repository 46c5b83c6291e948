"""Changes to a scene, with which a difference is shrunk and then diagnosed by experiment."""
