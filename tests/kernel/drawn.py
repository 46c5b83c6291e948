"""Random changes to a generated scene and to its protocol."""

from dataclasses import replace


def stirred(scene, rng):
    """Add flags, areas, ties and duplicates at random to a scene that isolates one feature."""
    labels = [category["id"] for category in scene.truth["categories"]]

    def stir(records, **options):
        changed = [
            record | {key: rng.choice(v) for key, v in options.items() if rng.random() < 0.2}
            for record in records
        ]
        twins = rng.sample(changed, min(len(changed), rng.randint(0, 2)))
        return rng.sample(changed + twins, len(changed + twins))

    areas = [12, 1024, 1024.5, 9216, 20000]
    objects = stir(scene.truth["annotations"], category_id=labels)
    objects = stir(objects, iscrowd=[1], difficult=[1], area=areas)
    return scene.changed(
        annotations=[obj | {"id": number} for number, obj in enumerate(objects, start=1)],
        detections=stir(scene.detections, category_id=labels, score=[0.5, 0.95]),
    )


def with_subsets(protocol, scene, rng):
    """Return the protocol, now and then limited to some of the scene's images or classes."""

    def some(names):
        return rng.sample(names, rng.randint(1, len(names))) if rng.random() < 0.2 else None

    return replace(
        protocol,
        images=some([str(image["id"]) for image in scene.truth["images"]]),
        classes=some([category["name"] for category in scene.truth["categories"]]),
    )
