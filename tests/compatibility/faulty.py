"""An evaluator that is sure to give `refmap check` a finding."""

from tests.naive import model


def without_the_plus_one(truth, detections):
    return model.evaluate(truth, detections, model.VOC2012 | {"pixel_inclusive": False})
