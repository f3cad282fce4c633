"""Reads the size of an inline picture, for the vendors' limits."""

import base64
import struct


def longest_side(data):
    """Of a PNG or JPEG in base64; 0 for anything else."""
    raw = base64.b64decode(data + "==")
    if raw.startswith(b"\x89PNG") and len(raw) >= 24:
        return max(struct.unpack(">II", raw[16:24]))
    position = 2 if raw.startswith(b"\xff\xd8") else len(raw)
    while position + 9 <= len(raw):
        marker, length = struct.unpack(">xBH", raw[position : position + 4])
        if marker in (0xC0, 0xC1, 0xC2):
            return max(struct.unpack(">HH", raw[position + 5 : position + 9]))
        position += 2 + length
    return 0
