"""The scenes of a check, in the order in which they are asked, and what they covered."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.oracle.conformance.vectors import vectors_for
from refmap.oracle.scenes import counts, fields
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.generate import ODD_GENERATORS, generate
from refmap.oracle.scenes.scene import ODD_FEATURES, UNLISTED_CLASS, Scene, most_in_one
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.walks import walks

Row: TypeAlias = dict[str, int]  # for each field, which of its levels; 0 leaves it alone

SCENES = 186  # six of each generator
ODD_SCENES = 4 * len(ODD_GENERATORS)
SHORT_RUN_COUNT = 257  # more than a byte holds
SMALL_COUNT = 300  # up to here a scene is cheap
MOST_SHAPES = 1300  # the largest count of anything but boxes
THOROUGH_ROUNDS = 4
LAYOUTS: list[tuple[Callable[[SceneBuilder, int], None], int]] = [
    (counts.mixture, 4),
    (partial(counts.mixture, classes=2), 3),
    (partial(counts.mixture, classes=1), 1),
    (counts.images, 20),
    (counts.grid, 3),
    (counts.motifs_among_truths, 35),
    (counts.detections, 130),
    (counts.heap, 9),
]


@dataclass(frozen=True)
class Plan:
    """What a check asks. It keeps its scenes, and so their expected values, for the next check."""

    protocol: Protocol
    seed: int = 0
    scenes: int = SCENES
    thorough: bool = False

    def __iter__(self) -> Iterator[Scene]:
        yield from self.ordinary_vectors
        yield from self.drawn
        yield from self.varied
        yield from self.large

    @property
    def is_short(self) -> bool:
        """Whether the user asked for fewer scenes than the default, and for no thorough check.

        Such a check also varies fewer fields and counts, and leaves out the large scenes.
        """
        return self.scenes < SCENES and not self.thorough

    @cached_property
    def vectors(self) -> list[Scene]:
        """The scenes of the protocol's conformance vectors, those with odd input included."""
        return [vector.scene for vector in vectors_for(self.protocol, odd_input=True)]

    @cached_property
    def drawn(self) -> list[Scene]:
        """The random scenes, from each scene generator in turn."""
        scenes = generate(self.protocol, seed=self.seed)
        return self._valid(itertools.islice(scenes, self.scenes * self._rounds))

    @cached_property
    def ordinary_vectors(self) -> list[Scene]:
        """The scenes of the protocol's vectors that hold no odd input."""
        return [scene for scene in self.vectors if not scene.features() & ODD_FEATURES]

    @cached_property
    def odd(self) -> list[Scene]:
        """The scenes with legal but unusual input, such as annotation id 0 or no detections."""
        drawn = generate(self.protocol, seed=self.seed, names=tuple(ODD_GENERATORS))
        vectors = (scene for scene in self.vectors if scene.features() & ODD_FEATURES)
        return [*vectors, *self._valid(itertools.islice(drawn, ODD_SCENES))]

    @cached_property
    def varied(self) -> list[Scene]:
        """The scenes that vary the input's fields, alone and in pairs, and its small counts.

        A field is something like the image ids or the scores, and each is tried at its edge values.
        """
        if self.is_short:
            singles = self._one_field_varied(0) if 3 * self.scenes >= SCENES else ()
            counted = self._with_counts(SHORT_RUN_COUNT, SHORT_RUN_COUNT)
            counted = (
                scene for scene in counted if scene.origin in ("images", "classes", "truths")
            )
            pairs = itertools.islice(self._two_fields_varied(0), self.scenes // 3)
            return self._valid([*singles, *walks(self.protocol), *pairs, *counted])
        turns = [
            (*self._one_field_varied(turn), *self._two_fields_varied(turn))
            for turn in range(self._rounds)
        ]
        return self._valid(
            [*walks(self.protocol), *itertools.chain(*turns), *self._with_counts(0, SMALL_COUNT)]
        )

    @cached_property
    def large(self) -> list[Scene]:
        """The scenes with as many images, classes or boxes as real data has, smallest first."""
        most = math.inf if self.protocol.shape == "box" else MOST_SHAPES * self._rounds
        scenes = () if self.is_short else self._with_counts(SMALL_COUNT + 1, most)
        return sorted(self._valid(scenes), key=Scene.size)

    @property
    def _rounds(self) -> int:
        """The factor by which a thorough check draws more random scenes and varied fields."""
        return THOROUGH_ROUNDS if self.thorough else 1

    @cached_property
    def _levels(self) -> dict[str, list[fields.Level]]:
        """For each field of the input, the ways to rewrite it throughout a scene."""
        return fields.fields_of(self.protocol, rare=self.thorough)

    def _valid(self, scenes: Iterable[Scene]) -> list[Scene]:
        """Keep the scenes that have one right answer; rounding can leave polygons with two."""
        return [s for s in scenes if self.protocol.shape == "box" or is_valid(s, self.protocol)]

    def _layout(self, which: int, rng: Random) -> Scene:
        """Draw a random scene in one of the ``LAYOUTS``, with ordinary ids, scores and sizes."""
        return counts.drawn(*LAYOUTS[which], SceneBuilder(rng, self.protocol))

    def _one_field_varied(self, turn: int) -> Iterator[Scene]:
        """Yield a scene for each edge value of each field of the input, such as huge image ids.

        Such near copies also show a stale cache. Two more have a class that is not listed.
        """
        rng = Random(f"{self.seed} fields {turn}")
        for name, levels in self._levels.items():
            plain = replace(self._layout(0, rng), origin=name)
            yield from (level(plain, rng) for level in levels)
        if self.protocol.class_without_truth == "skip" and not self.protocol.class_agnostic:
            for _ in range(2):
                scene = fields.with_unlisted_class(self._layout(0, rng), rng)
                yield replace(scene, origin=UNLISTED_CLASS)

    def _two_fields_varied(self, turn: int) -> Iterator[Scene]:
        """Yield scenes in which each edge value of each field meets each of every other field."""
        rng = Random(f"{self.seed} pairs {turn}")
        sizes = {name: len(levels) + 1 for name, levels in self._levels.items()}
        for row in all_pairs({"layout": len(LAYOUTS), **sizes}, rng):
            scene = self._layout(row["layout"], rng)
            yield replace(self._with_levels(scene, row, rng), origin="pairs")

    def _with_levels(self, scene: Scene, row: Row, rng: Random) -> Scene:
        """Rewrite each field of a scene, such as its ids, in the way that ``row`` picks for it."""
        for name, levels in self._levels.items():
            scene = levels[row[name] - 1](scene, rng) if row.get(name) else scene
        return scene

    def _with_counts(self, least: int, most: float) -> Iterator[Scene]:
        """Yield the scenes with from ``least`` to ``most`` images, classes or boxes."""
        for draw, usual, tied, thorough in counts.COUNTS:
            for place, count in enumerate(tied + usual + (thorough if self.thorough else ())):
                if least <= count <= most:
                    rng = Random(f"{self.seed} {draw.__name__} {place}")
                    scene = counts.drawn(draw, count, SceneBuilder(rng, self.protocol))
                    if place < len(tied):  # a sort changes its method with the length
                        shuffled = {"truth order": 1, "detection order": 1}
                        scene = fields.FEW_SCORES(self._with_levels(scene, shuffled, rng), rng)
                    yield scene


def all_pairs(sizes: dict[str, int], rng: Random) -> Iterator[Row]:
    """Yield a pairwise test design, in which each level of a field meets each of every other.

    A field is a part of the input, such as the scores, and a level is one way to set it. ``sizes``
    has each field's number of levels, and a row maps each field to one level. Rows are chosen
    greedily, so there are few.
    """
    levels = [(name, level) for name, size in sizes.items() for level in range(size)]
    unmet = {one: {other for other in levels if other[0] != one[0]} for one in levels}
    while any(unmet.values()):
        first = max(levels, key=lambda one: len(unmet[one]))
        row = dict([first, rng.choice(sorted(unmet[first]))])
        for name in rng.sample(list(sizes), len(sizes)):
            if name not in row:
                own = [(name, level) for level in range(sizes[name])]
                gain = {one: (len(unmet[one] & row.items()), len(unmet[one])) for one in own}
                row[name] = max(own, key=gain.__getitem__)[1]
        for one in row.items():
            unmet[one] -= row.items()
        yield row


def covered(scenes: Sequence[Scene]) -> list[str]:
    """Describe the counts, ids, scores and coordinates that these scenes span, for the report."""

    def most(table: str, *keys: str) -> str:
        """Format the most rows of a table that share these keys in any one scene."""
        return f"{max(most_in_one(scene, table, *keys) for scene in scenes):,}"

    def span(tables: Iterable[str], values: Callable[..., Iterable[float]]) -> str:
        """Format the lowest and the highest of some values in the first rows of these tables."""
        rows = (row for scene in scenes for table in tables for row in scene.rows(table)[:300])
        distinct = set(itertools.chain.from_iterable(map(values, rows)))
        numbers = [n for n in distinct if not isinstance(n, str)]
        return f"{min(numbers):.3g} to {max(numbers):.3g}" if numbers else "none"

    if not scenes:
        return []
    group, boxes = ("image_id", "category_id"), ("annotations", "detections")
    image_ids, class_ids = (span([t], lambda row: [row["id"]]) for t in ("images", "categories"))
    return [
        f"up to {most('images')} images, {most('categories')} classes, {most('annotations')}"
        f" ground-truth boxes and {most('detections')} detections",
        f"in one image and class, up to {most('annotations', *group)} ground-truth boxes and"
        f" {most('detections', *group)} detections",
        f"image ids {image_ids}; class ids {class_ids}",
        f"scores {span(['detections'], lambda row: [row['score']])}, with up to"
        f" {most('detections', 'category_id', 'score')} equal in a class",
        f"coordinates {span(boxes, lambda row: row.get('bbox', ())[:2])};"
        f" sides {span(boxes, lambda row: row.get('bbox', ())[2:])}",
    ]
