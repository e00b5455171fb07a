"""Looks inside artifacts."""

import struct


def sections(artifact):
    found, offset = {}, 28
    while offset < len(artifact):
        tag, size = struct.unpack_from("<4sQ", artifact, offset)
        found[tag.decode()] = artifact[offset + 12 : offset + 12 + size]
        offset += 12 + size
    return found
