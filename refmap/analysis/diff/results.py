"""What :func:`refmap.diff` returns."""

from dataclasses import dataclass, field

from refmap.analysis.figures import number, signed
from refmap.conventions import Protocol
from refmap.formats.readers.unjoined import counted, some
from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.notebook import html_table

DIGITS = 4
TABLE_HEADERS = ("metric", "A", "B", "B - A", "low", "high")


@dataclass(frozen=True)
class Change:
    """One metric under the two models, with the 95% interval of its difference.

    Each is ``None`` where it is undefined.
    """

    a: float | None
    b: float | None
    delta: float | None  #: b minus a
    low: float | None
    high: float | None

    @property
    def verdict(self) -> str:
        """``"better"`` or ``"worse"`` for model B if the interval leaves out 0, and else ``""``."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return ""
        return "better" if self.low > 0 else "worse"


@dataclass(frozen=True)
class Part:
    """The share of one class, or of one area range, in the difference between two models."""

    objects: int  #: how many objects must be found
    won: int  #: objects that B finds and A misses
    lost: int  #: objects that A finds and B misses
    #: For a class, the part of the main metric's difference that comes from the class. The classes'
    #: parts add up to that difference. For an area range, the difference in the range's AP times
    #: the range's share of the objects. The ranges' parts are only a guide, and need not add up.
    contribution: float


@dataclass(frozen=True)
class ChangedObject:
    """A ground-truth object that only one of the models finds."""

    image: str
    class_name: str
    truth: int  #: its position in the ground truth, from 1, as in an explanation
    box: tuple[float, ...]  #: the object's box, as the ground truth states it
    score: float  #: the score of the detection that finds the object


@dataclass(frozen=True)
class ChangedImage:
    """An image on which the two models differ in the objects found or in false positives."""

    image: str
    won: int
    lost: int
    #: each model's false positives whose score is at least that model's value in ``Diff.scores``
    false_positives_a: int
    false_positives_b: int

    @property
    def changes(self) -> int:
        """The objects won and lost, and the difference in false positives, all added up."""
        return self.won + self.lost + abs(self.false_positives_b - self.false_positives_a)


@dataclass(frozen=True)
class ErrorChange:
    """One kind of error under the two models: how many there are, and the AP that they cost."""

    count_a: int
    count_b: int
    cost_a: float | None
    cost_b: float | None


@dataclass(frozen=True)
class SliceChange:
    """How two models differ on a slice: some of the images, scored as a test set of their own."""

    images: int
    objects: int  #: to find
    metrics: dict[str, Change]  #: the intervals are widened for the number of slices


@dataclass(frozen=True, eq=False, kw_only=True)
class Diff:
    """How model B differs from model A. Lists and mappings have the largest change first."""

    protocol: Protocol = field(repr=False)
    metric: str  #: the main metric
    metrics: dict[str, Change]  #: in the protocol's order
    #: By class, then metric. The intervals are widened for the number of classes. For equally good
    #: models, the chance that any class's interval of a metric excludes 0 is then about 5%.
    per_class: dict[str, dict[str, Change]] = field(repr=False)
    classes: dict[str, Part] = field(repr=False)
    sizes: dict[str, Part] = field(repr=False)  #: by area range, such as ``s`` for ``APs``
    slices: dict[str, SliceChange] = field(repr=False)
    iou: float = field(repr=False)  #: the threshold at which objects and errors are counted
    won: tuple[ChangedObject, ...] = field(repr=False)  #: by falling score
    lost: tuple[ChangedObject, ...] = field(repr=False)
    images: tuple[ChangedImage, ...] = field(repr=False)
    #: for A and for B, the score threshold that gives the model its best F1
    scores: tuple[float | None, float | None] = field(repr=False)
    errors: dict[str, ErrorChange] = field(repr=False)
    resamples: int = field(repr=False)
    seed: int = field(repr=False)
    notices: tuple[Notice, ...] = field(repr=False)
    a: Result = field(repr=False)
    b: Result = field(repr=False)

    @property
    def is_worse(self) -> bool:
        """Whether the whole interval of the main metric lies below 0."""
        return self.metrics[self.metric].verdict == "worse"

    def _repr_html_(self) -> str:
        """Show the metrics as a table in a notebook, above the verdict and the notices."""
        remarks = [
            *verdict_sentences(self),
            f"Protocol {self.a.protocol_name}. Each difference has its paired 95% interval"
            f"{widening(self)}.",
            *(f"notice [{notice.code}]: {notice.message}" for notice in self.notices),
        ]
        return html_table(TABLE_HEADERS, table_rows(self), remarks)


def table_rows(found: Diff) -> dict[str, list[float | None]]:
    """Fill the columns of ``TABLE_HEADERS`` for each metric, then for each slice's main metric."""
    changes = dict(found.metrics)
    for name, each in found.slices.items():
        changes[f"{found.metric}, {name}"] = each.metrics[found.metric]
    return {name: [c.a, c.b, c.delta, c.low, c.high] for name, c in changes.items()}


def widening(found: Diff) -> str:
    """Give the remark for a table's caption that slices have wider intervals, if it has slices."""
    return " (widened, for a slice, to hold for all slices together)" if found.slices else ""


def verdict_sentences(found: Diff) -> list[str]:
    """Say whether model B is better, and which classes and slices differ by more than chance."""
    change, metric = found.metrics[found.metric], found.metric
    opening = (
        f"B is {change.verdict} than A"
        if change.verdict
        else "These images do not tell A and B apart"
    )
    sentences = [
        f"{opening}: {metric} goes from {number(change.a, DIGITS)} to {number(change.b, DIGITS)},"
        f" a difference of {signed(change.delta, DIGITS)} (95% interval"
        f" {signed(change.low, DIGITS)} to {signed(change.high, DIGITS)})."
    ]
    families = {"class": {name: row[metric] for name, row in found.per_class.items()}}
    if found.slices:
        families["slice"] = {name: each.metrics[metric] for name, each in found.slices.items()}
    for noun, changes in families.items():
        for verdict in "worse", "better":
            if names := [name for name, each in changes.items() if each.verdict == verdict]:
                sentences.append(f"B is {verdict} in {counted(len(names), noun)}: {some(names)}.")
        if not any(each.verdict for each in changes.values()):
            sentences.append(f"No {noun} differs by more than chance would explain.")
    return sentences
