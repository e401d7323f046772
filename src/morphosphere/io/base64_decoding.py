"""Decode base64, which is otherwise most of the time that reading a large GIFTI file takes."""

import binascii
import string

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.kernels import kernel

_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
_VALUES = np.array([_ALPHABET.find(code) for code in range(256)], np.int32)
# A command that reads nothing longer is done before a kernel would have loaded.
_LEAST_FOR_KERNEL = 400_000


def from_base64(text: bytes) -> bytearray:
    """As ``binascii.a2b_base64``, which takes over if the text is short or broken into lines."""
    if len(text) >= _LEAST_FOR_KERNEL and len(text) % 4 == 0:
        # Only the last four letters may hold padding.
        letters = np.frombuffer(text, np.uint8, len(text) - 4)
        content = bytearray(len(letters) // 4 * 3)
        if _fill_bytes(letters, _VALUES, np.frombuffer(content, np.uint8)):
            content += binascii.a2b_base64(text[-4:])
            return content
    return bytearray(binascii.a2b_base64(text))


@kernel
def _fill_bytes(letters: Integers, values: Integers, content: Integers) -> bool:
    """Whether all the letters were of the alphabet. The value of any other is -1."""
    seen = 0
    for group in range(len(letters) // 4):
        at, to = np.uint64(4 * group), np.uint64(3 * group)
        bits = 0
        for place in range(4):
            bits |= values[letters[at + np.uint64(place)]] << (18 - 6 * place)
        seen |= bits
        for place in range(3):
            content[to + np.uint64(place)] = bits >> (16 - 8 * place)
    return seen >= 0
