"""What a command or a report says about a result, beyond what ``refmap.evaluate`` does."""

from dataclasses import replace

from refmap.analysis.diagnose.hint import with_likely_cause
from refmap.analysis.effects import with_effects
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.lookup import Resolved


def completed(dataset: Dataset, result: Result, chosen: Resolved) -> Result:
    """Prepare a result to be shown: name its protocol, say why, and fill out its notices.

    Their effects and the likely cause of a low AP cost further evaluations, so ``refmap.evaluate``
    leaves those out.
    """
    notices = with_likely_cause(dataset, result, with_effects(dataset, result, result.notices))
    return replace(
        result, protocol_name=chosen.name, protocol_reason=chosen.reason, notices=notices
    )
