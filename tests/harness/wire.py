# SPDX-License-Identifier: GPL-2.0-or-later
"""Protocol buffers without a schema."""

import io
from collections import defaultdict

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number, value):
    """Encodes an unsigned integer, or bytes."""
    if isinstance(value, int):
        return _varint(number << 3 | VARINT) + _varint(value)
    return _varint(number << 3 | BYTES) + _varint(len(value)) + value


def read_varint(stream):
    """Returns None at the end of the stream."""
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
        shift += 7
    return None


def read_field(stream):
    """Returns the next (number, value), or None at the end of the stream."""
    if (tag := read_varint(stream)) is None:
        return None
    kind = tag & 7
    if kind == VARINT:
        return tag >> 3, read_varint(stream)
    return tag >> 3, stream.read(
        read_varint(stream) if kind == BYTES else {FIXED64: 8, FIXED32: 4}[kind]
    )


def parse(message):
    """Returns the list of values of each field number."""
    stream, fields = io.BytesIO(message), defaultdict(list)
    while found := read_field(stream):
        fields[found[0]].append(found[1])
    return fields


def packed_varints(data):
    stream = io.BytesIO(data)
    return iter(lambda: read_varint(stream), None)
