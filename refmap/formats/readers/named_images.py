"""The images of a file that names each by its path."""

import re
from collections import Counter, defaultdict

from refmap.formats.files import canonical, image_stem
from refmap.formats.readers.records import BadRecord
from refmap.formats.readers.table import RecordTable
from refmap.formats.readers.unjoined import Image, Size


class NamedImages:
    """Gathers images by path, and then gives each the shortest name that no other has.

    That is the stem of its file, or else its path without the suffix, or else its whole path.
    """

    def __init__(self) -> None:
        self._by_path: dict[str, Image] = {}
        self._paths: dict[str, set[str]] = defaultdict(set)  # by stem

    def add(
        self, path: str, size: Size | None, image_id: str | None = None, *, is_file: bool = True
    ) -> str:
        """Note an image, and return the key by which records refer to it.

        Unless ``is_file``, the path is only an id, which may or may not be a file's name.
        """
        key = re.sub(r"^(\./)+", "", canonical(path).replace("\\", "/"))
        known = self._by_path.get(key)
        if known is None:
            if not (stem := image_stem(key)):
                raise BadRecord("it names no image; add one")
            self._refuse_two_spellings(key, self._paths[stem])
            self._paths[stem].add(key)
            picture = key if is_file else None
            self._by_path[key] = Image(stem, size=size, picture=picture, id=image_id or None)
        elif size and known.size and size != known.size:
            raise BadRecord(f"the image {key[:80]!r} has two different sizes; correct one")
        elif size:
            self._by_path[key] = known._replace(size=size)
        return key

    @staticmethod
    def _refuse_two_spellings(path: str, others: set[str]) -> None:
        """Refuse two paths that may be one image, such as ``a.jpg`` and ``x/a.jpg``."""
        for other in others:
            short, long = sorted((path, other), key=len)
            if f"/{long}".endswith(f"/{short}") or f"/{_bare(long)}".endswith(f"/{short}"):
                raise BadRecord(
                    f"the images {other[:80]!r} and {path[:80]!r} have one name; spell them alike"
                    " if they are one image, or else give both their folders"
                )

    def named_in(self, table: RecordTable) -> RecordTable:
        """Replace the keys from ``add`` in a table by the images' final names.

        The table also gets the list of all the images that were added, with or without boxes.
        """
        bare_uses = Counter(map(_bare, self._by_path))
        named = {}
        for path, image in self._by_path.items():
            if len(self._paths[image.name]) > 1:
                name = _bare(path) if bare_uses[_bare(path)] == 1 else path
                named[path] = image._replace(name=name, file=image.name)
            else:
                named[path] = image
        # This is the order of a folder with a text file for each image.
        listed = sorted(named.values(), key=lambda image: image.name + ".txt")
        return table._replace(images=[named[key].name for key in table.images], listed=listed)


def _bare(path: str) -> str:
    """Remove the suffix of a picture from its path."""
    folder, slash, _ = path.rpartition("/")
    return folder + slash + image_stem(path)
