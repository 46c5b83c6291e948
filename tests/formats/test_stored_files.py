"""The files that refmap writes and reads back have the limit and the encodings of any input."""

from pathlib import Path

import pytest

import refmap
from refmap.formats import limits
from refmap.oracle.conformance.deviations import read_deviations

SAMPLES = Path(__file__).parents[1] / "compatibility" / "samples"
READERS = {"protocol-1.json": refmap.get_protocol, "deviations-1.json": read_deviations}


@pytest.mark.parametrize("name", READERS)
def test_an_oversized_file_is_refused_by_name(name, tmp_path):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(limits.TEXT_BYTES + 1)
    with pytest.raises(refmap.InputError, match=f"{name}: it is larger than the limit"):
        READERS[name](tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", READERS)
def test_a_file_means_the_same_as_powershell_redirects_it(name, encoding, tmp_path):
    (tmp_path / name).write_text((SAMPLES / name).read_text("utf-8"), encoding, newline="\r\n")
    assert READERS[name](tmp_path / name) == READERS[name](SAMPLES / name)
