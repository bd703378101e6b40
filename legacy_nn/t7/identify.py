"""Tells from a file's first bytes which encoding it has, or what else it is."""

import re

from .errors import FormatError

HEAD_SIZE = 512

_UNPACK = "unpack it, or pass load() the file object from {}.open(path)"
_LOOK_ALIKES = [
    (rb"\Z", "empty (0 bytes), as a failed download leaves: download it again"),
    (rb"\0{32}", "blank where it starts, as an unfinished download leaves it: download it again"),
    (rb"version https://git-lfs", "a Git LFS pointer, not the file itself: run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", "an HTML web page: download the file it links to"),
    (rb"PK\x03\x04.{26}[^/]*/(data\.pkl|\.data/|\.format_version)", "a PyTorch checkpoint: open it with torch.load"),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive: unzip it, and open the .t7 file inside"),
    (rb"\x80.(\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "a PyTorch checkpoint: open it with torch.load"),
    (rb"\x80[\x02-\x05]", "a Python pickle, which Torch7 did not write"),
    (rb"\x1f\x8b", "compressed with gzip (.gz, or a .tar.gz archive): " + _UNPACK.format("gzip")),
    (rb"\xfd7zXZ", "compressed with xz (.xz): " + _UNPACK.format("lzma")),
    (rb"BZh[1-9]", "compressed with bzip2 (.bz2): " + _UNPACK.format("bz2")),
    (rb"\x93NUMPY", "a NumPy array: open it with numpy.load"),
    (rb"\x89HDF", "an HDF5 file: open it with h5py"),
    (rb"[^\x00-\x08].{256}ustar", "a tar archive: unpack it, and open the .t7 file inside"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text, as a Windows editor or shell leaves: get an unconverted copy"),
    (rb"[0-8][ \t]+\r?\n", "ASCII with spaces added at the ends of its lines: get an unedited copy"),
    (rb"[0-8]\r[^\n]", "ASCII whose line ends were changed to carriage returns: get an unconverted copy"),
    (
        rb"[\w./][ -~]{0,400}(/[\w.-]+|\.(t7|t7b|net|th|dat|bin|model))\s{0,2}\Z",
        "a path as text, as Git leaves a symbolic link where it cannot make one: open the file that it names",
    ),
]


def encoding_of(head: bytes) -> str:
    """One of "little", "big", "ascii" and "windows" (ASCII with CRLF or a BOM). Any other file raises."""
    if re.match(rb"[0-8]\n", head):
        return "ascii"
    if re.match(rb"(\xef\xbb\xbf)?[0-8]\r?\n", head):
        return "windows"
    for pattern, description in _LOOK_ALIKES:
        if re.match(pattern, head, re.DOTALL):
            raise FormatError(f"the file is {description}")
    # Leading nils read the same in both byte orders.
    if re.match(rb"(\0{4})*\0\0\0[\x01-\x08]", head):
        return "big"
    if re.match(rb"[\x00-\x08]\0{0,3}\Z|[\x00-\x08]\0\0\0", head):
        return "little"
    raise FormatError(f"this is not a Torch7 file: it starts with {head[:16]!r}")
