"""How much input is accepted. Each limit lies well above what real evaluations need."""

MIB = 1 << 20

JSON_BYTES = 8192 * MIB
TEXT_BYTES = 1024 * MIB
XML_BYTES = 16 * MIB
CVAT_BYTES = 512 * MIB  # one file for a whole dataset
BYTES = {".json": JSON_BYTES, ".xml": XML_BYTES, ".txt": TEXT_BYTES, ".csv": JSON_BYTES}
YAML_BYTES = MIB  # its reader is slow
NESTING = 100  # levels of XML elements, or of YAML lists and mappings
COORDINATE = 1e18  # two such boxes still have a finite union in float32
MAGNITUDE = 1e38  # a score or a stated area that float32 still holds
IMAGE_SIDE = 1e9
FRACTION = 2  # a normalised box may stick out of its image, but not this far
NAME = 1000  # characters in a name or path in YAML, where aliases can repeat one at no cost
CLASSES = 100_000  # that `nc` in YAML may call for
