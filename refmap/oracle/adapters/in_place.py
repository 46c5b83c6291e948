"""Giving a function a new scene in the objects of an old one, as a training loop may."""

from refmap.oracle.scenes.scene import Documents, Record


def edited_in_place(
    truth: Record, detections: list[Record], new_truth: Record, new_detections: list[Record]
) -> Documents:
    """Overwrite a ground-truth dict and a result list with a new scene, keeping every list object.

    An evaluator that caches by the identity of its input then answers about the old scene.

    >>> old = []
    >>> edited_in_place({}, old, {}, [{"score": 0.9}])[1] is old
    True
    """
    lists = {key: value for key, value in truth.items() if isinstance(value, list)}
    truth.clear()
    truth.update(new_truth)
    for key in lists.keys() & new_truth.keys():
        lists[key][:] = new_truth[key]
        truth[key] = lists[key]
    detections[:] = new_detections
    return truth, detections
