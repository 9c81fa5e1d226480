"""Offload bundles: a table of ids, offsets and sizes, and then the code for each processor.

`clang-offload-bundler` reads only a file that is one bundle, and a linked program has one for each source file.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavepass_toolchain.containers import BUNDLE, COMPRESSED_BUNDLE
from wavepass_toolchain.containers.compression import read_compressed
from wavepass_toolchain.containers.contents import Contents, Entry, after_padding, damaged, fields, piece, target_of

_COUNT, _ROW = "<Q", "<QQQ"
_PAGE = 4096
"""What clang aligns the code in a HIP bundle to."""


class Bundle(NamedTuple):
    start: int
    end: int
    contents: Contents


class _Row(NamedTuple):
    id: bytes
    offset: int
    data: bytes


def bundles_in(data: bytes) -> Iterator[Bundle]:
    """They follow each other, with zeros between."""
    start = after_padding(data, 0)
    while start < len(data):
        bundle = _compressed(data, start) if data.startswith(COMPRESSED_BUNDLE, start) else _plain(data, start)
        yield bundle
        start = after_padding(data, bundle.end)


def _compressed(data: bytes, start: int) -> Bundle:
    compressed = read_compressed(data, start)
    _, end, inner = _plain(compressed.bundle, 0)
    if after_padding(compressed.bundle, end) < len(compressed.bundle):
        raise damaged("a compressed bundle holds more than its table lists")
    contents = Contents(inner.entries, lambda new: compressed.pack(inner.rebuild(new)))
    return Bundle(start, start + compressed.size, contents)


def _plain(data: bytes, start: int) -> Bundle:
    if not data.startswith(BUNDLE, start):
        raise damaged("an offload bundle is followed or replaced by something else")
    (count,) = fields(_COUNT, data, start + len(BUNDLE), "a bundle's table")
    rows, place, taken = [], start + len(BUNDLE) + struct.calcsize(_COUNT), 0
    for _ in range(count):
        offset, size, id_size = fields(_ROW, data, place, "a bundle's table")
        place += struct.calcsize(_ROW)
        entry_id = piece(data, place, id_size, "a bundle's table")
        place += id_size
        rows.append(_Row(entry_id, offset, piece(data, start + offset, size, "a bundle's entry")))
        if (taken := taken + size) > len(data):
            raise damaged("a bundle's entries overlap")
    targets = {index: target for index, row in enumerate(rows) if (target := target_of(row.id.decode("latin-1")))}

    def rebuild(new: Sequence[bytes]) -> bytes:
        replaced = dict(zip(targets, new, strict=True))
        changed = [row._replace(data=replaced.get(index, row.data)) for index, row in enumerate(rows)]
        return _write(changed, place - start)

    entries = [Entry(target, rows[index].data) for index, target in targets.items()]
    end = max([place, *(start + row.offset + len(row.data) for row in rows)])
    return Bundle(start, end, Contents(entries, rebuild))


def _write(rows: Sequence[_Row], table_size: int) -> bytes:
    """The entries keep their order and their alignment."""
    alignment = min([_PAGE, *(row.offset & -row.offset for row in rows if row.offset)])
    table, body = bytearray(BUNDLE + struct.pack(_COUNT, len(rows))), bytearray()
    for row in rows:
        body += bytes(-(table_size + len(body)) % alignment)
        table += struct.pack(_ROW, table_size + len(body), len(row.data), len(row.id)) + row.id
        body += row.data
    return bytes(table + body)
