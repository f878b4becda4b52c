"""How many bytes of samples a sound file's header announces.

libsndfile reads whatever is left of a cut file, and reports that as its length. Its log tells the
truth only for some formats, and only until a long header has filled it.
"""

import re
from typing import BinaryIO, Literal, NamedTuple

_UNKNOWN_SIZE = 0x7FFF_0000  # programs that write to a pipe put this or more in a 4-byte size
_UNKNOWN_LONG_SIZE = 2**62  # and this or more in one of 8 bytes
_METADATA_CHUNKS = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"smpl", b"JUNK")


class SampleBlock(NamedTuple):
    """Where the samples start, and their size if the header knows it. Both are in bytes."""

    start: int
    size: int | None


class _Container(NamedTuple):
    """A format made of chunks, each with a name and a size in front. Lengths are in bytes."""

    first_chunk: int
    samples_name: bytes
    byte_order: Literal["little", "big"]
    name_length: int = 4
    size_length: int = 4
    alignment: int = 2
    size_counts_header: bool = False


_CONTAINERS = {
    b"RIFF": _Container(12, b"data", "little"),
    b"RF64": _Container(12, b"data", "little"),
    b"RIFX": _Container(12, b"data", "big"),
    b"FORM": _Container(12, b"SSND", "big"),  # AIFF
    b"riff": _Container(  # Sony's Wave64
        40, b"data", "little", name_length=16, size_length=8, alignment=8, size_counts_header=True
    ),
}


def announced_samples(file: BinaryIO) -> SampleBlock | None:
    """Read the header of a WAV, RF64, W64, AIFF or SPHERE file. Other formats give None."""
    magic = _read_at(file, 0, 4)
    if magic == b"NIST":
        return _sphere_samples(file)
    if magic not in _CONTAINERS:
        return None
    block = _chunked_samples(file, _CONTAINERS[magic])
    if block and magic == b"RF64":  # its true size is in the "ds64" chunk, which comes first
        size = int.from_bytes(_read_at(file, 28, 8), "little")
        return SampleBlock(block.start, size if size < _UNKNOWN_LONG_SIZE else None)
    return block


def with_size_filled_in(file: BinaryIO, block: SampleBlock) -> bytearray | None:
    """Copy a WAV file whose writer left its size at 0, with the size of the samples that follow.

    None means that the file is in another format, or is really empty.
    """
    magic, following = _read_at(file, 0, 4), _read_at(file, block.start, 4)
    if magic not in (b"RIFF", b"RF64") or following in (b"", *_METADATA_CHUNKS):
        return None
    content = bytearray(_read_at(file, 0, -1))
    size = len(content) - block.start
    if magic == b"RF64":
        content[28:36] = size.to_bytes(8, "little")
    else:
        content[block.start - 4 : block.start] = min(size, 2**32 - 1).to_bytes(4, "little")
    return content


def _chunked_samples(file: BinaryIO, container: _Container) -> SampleBlock | None:
    header_length, position = container.name_length + container.size_length, container.first_chunk
    unknown = _UNKNOWN_SIZE if container.size_length == 4 else _UNKNOWN_LONG_SIZE
    while len(header := _read_at(file, position, header_length)) == header_length:
        size = int.from_bytes(header[container.name_length :], container.byte_order)
        if container.size_counts_header:
            size = max(0, size - header_length)
        position += header_length
        if header.startswith(container.samples_name):
            return SampleBlock(position, size if size < unknown else None)
        if size >= unknown or not any(header):  # damage, which libsndfile will report
            return None
        position += size + -size % container.alignment
    return SampleBlock(position + header_length, None)  # the file ends before its samples start


def _sphere_samples(file: BinaryIO) -> SampleBlock | None:
    """Read a text header: "NIST_1A", its own length, then lines such as "sample_count -i 80"."""
    length = re.match(rb"NIST_1A\s+(\d{1,6})\s", _read_at(file, 0, 24))
    if length is None:
        return None
    header = _read_at(file, 0, int(length[1]))
    if b"embedded-" in header:  # compressed, so the count says nothing about the size
        return None
    fields = {name: int(value) for name, value in re.findall(rb"(\w+) -\w+ (\d+)\s", header)}
    n_values = fields.get(b"sample_count", 0) * fields.get(b"channel_count", 1)
    return SampleBlock(int(length[1]), n_values * fields.get(b"sample_n_bytes", 1) or None)


def _read_at(file: BinaryIO, position: int, n_bytes: int) -> bytes:
    file.seek(position)
    return file.read(n_bytes)
