"""What the census's adapters share: records by image, and a way to name what a package lacks."""

from refmap.oracle.adapters.images import by_image


def images(truth, detections):
    """Each image's ground-truth records and its detections, both in input order."""
    tables = by_image(truth, truth["annotations"]), by_image(truth, detections)
    return list(zip(*(table.values() for table in tables), strict=True))


def best_first(detections):
    """Detections by falling score, as non-maximum suppression hands them to a validator."""
    return sorted(detections, key=lambda found: -found["score"])


def lacks(*features):
    """Declare the features that a package has no way to be told of, so that no scene has them."""

    def declare(function):
        function.unsupported = features
        return function

    return declare
