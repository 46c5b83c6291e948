"""The table of releases is in :mod:`refmap.releases`."""

from refmap.releases import RELEASES, Release, release, releases_of

__all__ = ["RELEASES", "Release", "release", "releases_of"]
