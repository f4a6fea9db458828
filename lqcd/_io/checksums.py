"""The checksums of the formats, accumulated from runs of sites in any order and on any rank."""

import zlib
from abc import ABC, abstractmethod
from functools import reduce
from operator import xor
from typing import Any

import numpy as np

Sums = tuple[int, ...]

_MODULI = (29, 31)
_PERIOD = 29 * 31


class Checksum(ABC):
    """The running checksum of sites of `site_bytes` bytes, whose numbers have the byte order of `dtype`."""

    def __init__(self, site_bytes: int, dtype: np.dtype) -> None:
        self._site_bytes = site_bytes
        self._word = np.dtype(np.uint32).newbyteorder(dtype.byteorder)

    @abstractmethod
    def add(self, position: int, sites: np.ndarray) -> None:
        """Take in consecutive sites, one row of bytes each, the first being the file's site `position`."""

    def total(self, comm: Any) -> Sums:
        """The sums over all that every rank has added. Collective."""
        shares = [self._share()] if comm is None else comm.allgather(self._share())
        return tuple(reduce(self._combine, column) for column in zip(*shares, strict=True))

    @abstractmethod
    def _share(self) -> Sums: ...

    @staticmethod
    def _combine(a: int, b: int) -> int:
        return a ^ b


class NerscChecksum(Checksum):
    """The sum of the 32-bit words, modulo 2³²."""

    _sum = 0

    def add(self, position: int, sites: np.ndarray) -> None:
        self._sum = self._combine(self._sum, int(sites.view(self._word).sum(dtype=np.uint32)))

    def _share(self) -> Sums:
        return (self._sum,)

    @staticmethod
    def _combine(a: int, b: int) -> int:
        return (a + b) % 2**32


class _RotatedChecksum(Checksum):
    """Two XORs of values rotated by their index modulo 29 and 31.

    Rotation and CRC are affine over XOR, so sites that get the same rotations are XORed first, at
    the speed of memory, and only the few results go through the rest.
    """

    def __init__(self, site_bytes: int, dtype: np.dtype) -> None:
        super().__init__(site_bytes, dtype)
        self._folded = np.zeros((_PERIOD, site_bytes), np.uint8)
        self._counts = np.zeros(_PERIOD, np.int64)

    def add(self, position: int, sites: np.ndarray) -> None:
        start = position % _PERIOD
        while len(sites):
            stop = min(start + len(sites), _PERIOD)
            self._folded[start:stop] ^= sites[: stop - start]
            self._counts[start:stop] += 1
            sites, start = sites[stop - start :], 0

    def _share(self) -> Sums:
        return tuple(self._sum(modulus) for modulus in _MODULI)

    def _sites_modulo(self, modulus: int) -> np.ndarray:
        """Row r is the XOR of the sites whose position is r modulo `modulus`."""
        return np.bitwise_xor.reduce(self._folded.reshape(-1, modulus, self._site_bytes))

    @abstractmethod
    def _sum(self, modulus: int) -> int: ...


class ScidacChecksum(_RotatedChecksum):
    """suma and sumb: the values are the CRC-32 of each site."""

    def _sum(self, modulus: int) -> int:
        crcs = np.array([zlib.crc32(site) for site in self._sites_modulo(modulus)], np.uint32)
        # crc(a) ^ crc(b) = crc(a ^ b) ^ crc(0)
        is_even = self._counts.reshape(-1, modulus).sum(axis=0) % 2 == 0
        crcs[is_even] ^= zlib.crc32(bytes(self._site_bytes))
        return _xor_rotated(crcs, modulus)


class MilcChecksum(_RotatedChecksum):
    """sum29 and sum31: the values are the 32-bit words."""

    def _sum(self, modulus: int) -> int:
        return _xor_rotated(self._sites_modulo(modulus).view(self._word).ravel(), modulus)


def _xor_rotated(words: np.ndarray, modulus: int) -> int:
    """The XOR of the 32-bit words, word i rotated left by i mod `modulus`."""
    by_rotation = np.bitwise_xor.reduce(words.reshape(-1, modulus)).tolist()
    return reduce(xor, ((word << n | word >> 32 - n) & 0xFFFFFFFF for n, word in enumerate(by_rotation)))


def checksum_fault(stated: tuple[str, ...], found: Sums) -> str | None:
    """What is wrong if the hexadecimal sums that a file states are not those `found`."""
    try:
        sums = tuple(int(text, 16) for text in stated)
    except ValueError:
        return f"the checksum of the data is stated as {' '.join(stated)[:40]!r}, which is not hexadecimal"
    if sums == found:
        return None
    return f"the checksum of the data is {_hexadecimal(found)}, but the file states {_hexadecimal(sums)[:40]}"


def _hexadecimal(sums: Sums) -> str:
    return " ".join(f"{value:08x}" for value in sums)
