"""The file formats written out plainly, a site at a time and without lqcd, to test its files against."""

import functools
import itertools
import struct
import zlib

import formulas
import numpy as np

FORMATS = ["ildg", "scidac", "nersc", "milc", "openqcd", "ddalphaamg"]


@functools.cache
def random_links(extents, seed=0):
    """SU(3) links with a plaquette near 0.6, in a random gauge, as a read-only array."""
    real, imaginary = np.random.default_rng(seed).normal(size=(2, 5, *extents[::-1], 3, 3))
    generators = formulas.traceless_antihermitian(real + 1j * imaginary)
    smooth, g = formulas.exponential(0.3 * generators[:4]), np.linalg.qr(real[4] + 1j * imaginary[4]).Q
    g /= np.linalg.det(g)[..., None, None] ** (1 / 3)
    links = np.stack([g @ smooth[mu] @ formulas.dagger(formulas.ahead(g, mu)) for mu in range(4)])
    links.flags.writeable = False
    return links


def random_spinors(extents, batch=(), seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *batch, *extents[::-1], 4, 3))
    return real + 1j * imaginary


def extents_of(links):
    return links.shape[4:0:-1]


def site_major(links, dtype, rows=3):
    return np.moveaxis(links[..., :rows, :], 0, 4).astype(dtype).tobytes()


def rotated_sums(values):
    sums = []
    for modulus in (29, 31):
        total = 0
        for index, value in enumerate(values):
            shifted = value << index % modulus
            total ^= shifted % 2**32 | shifted // 2**32
        sums.append(total)
    return tuple(sums)


def scidac_sums(data, volume):
    size = len(data) // volume
    return rotated_sums([zlib.crc32(data[start : start + size]) for start in range(0, len(data), size)])


def milc_sums(data, order):
    return rotated_sums(np.frombuffer(data, f"{order}u4").tolist())


def nersc_sum(data, order):
    return sum(np.frombuffer(data, f"{order}u4").tolist()) % 2**32


def lime(records):
    """A LIME file of (type, text or bytes) pairs, each a message of its own."""
    content = b""
    for name, payload in records:
        payload = payload.encode() if isinstance(payload, str) else payload
        content += struct.pack(">IHHQ128s", 0x456789AB, 1, 0xC000, len(payload), name.encode())
        content += payload + bytes(-len(payload) % 8)
    return content


def lime_records(content):
    """The (type, flags, payload) of each record."""
    records, offset = [], 0
    while offset < len(content):
        magic, version, flags, length, name = struct.unpack_from(">IHHQ128s", content, offset)
        assert (magic, version) == (0x456789AB, 1)
        records.append((name.rstrip(b"\0").decode(), flags, content[offset + 144 : offset + 144 + length]))
        offset += 144 + length + -length % 8
    assert offset == len(content)
    return records


def xml(root, **elements):
    return f"<{root}>" + "".join(f"<{tag}>{text}</{tag}>" for tag, text in elements.items()) + f"</{root}>"


def checksum_record(data, extents):
    suma, sumb = scidac_sums(data, np.prod(extents))
    return "scidac-checksum", xml("scidacChecksum", version="1.0", suma=f"{suma:x}", sumb=f"{sumb:x}")


def scidac_file_record(extents, **elements):
    dims = "".join(f"{extent} " for extent in extents)
    return "scidac-private-file-xml", xml("scidacFile", spacetime=4, dims=dims, **elements or {"volfmt": 0})


def scidac_field(data, extents, typesize, datacount, user="", type="scidac-binary-data"):
    return [
        (
            "scidac-private-record-xml",
            xml("scidacRecord", recordtype=0, typesize=typesize, datacount=datacount),
        ),
        ("scidac-record-xml", user),
        (type, data),
        checksum_record(data, extents),
    ]


def ildg_records(links, bits=64, **elements):
    """The format, data and checksum records."""
    lx, ly, lz, lt = extents = extents_of(links)
    data = site_major(links, f">c{bits // 4}", elements.get("rows", 3))
    elements = {"field": "su3gauge", "precision": bits, "lx": lx, "ly": ly, "lz": lz, "lt": lt} | elements
    return [
        ("ildg-format", xml("ildgFormat", **elements)),
        ("ildg-binary-data", data),
        checksum_record(data, extents),
    ]


def scidac_records(links, user=""):
    extents = extents_of(links)
    return [scidac_file_record(extents), *scidac_field(site_major(links, ">c16"), extents, 144, 4, user)]


def nersc(links, dtype=">c16", rows=3, line="{} = {}\n", **entries):
    """A NERSC file. An entry of None is left out."""
    data = site_major(links, dtype, rows)
    entries = {
        "DATATYPE": "4D_SU3_GAUGE_3x3" if rows == 3 else "4D_SU3_GAUGE",
        **{f"DIMENSION_{n}": extent for n, extent in enumerate(extents_of(links), 1)},
        "FLOATING_POINT": f"IEEE{4 * np.dtype(dtype).itemsize}{'BIG' if dtype[0] == '>' else 'LITTLE'}",
        "CHECKSUM": f"{nersc_sum(data, dtype[0]):x}",
        "PLAQUETTE": f"{formulas.plaquette(links)[0]:.5f}",
        "LINK_TRACE": f"{formulas.trace(links).real.mean() / 3:.5f}",
    } | entries
    ending = "\r\n" if line.endswith("\r\n") else "\n"
    lines = "".join(line.format(key, text) for key, text in entries.items() if text is not None)
    return f"BEGIN_HEADER{ending}{lines}END_HEADER{ending}".encode() + data


def milc(links, order="<", ranks=None, date=b"Thu Jan  1 00:00:00 1970"):
    """A MILC file; a checkpoint if `ranks` lists the stored sites."""
    data, site_list = site_major(links, f"{order}c8"), b""
    if ranks is not None:
        data = b"".join(data[288 * rank : 288 * (rank + 1)] for rank in ranks)
        site_list = struct.pack(f"{order}{len(ranks)}i", *ranks)
    head = struct.pack(f"{order}5i64si", 20103, *extents_of(links), date, ranks is not None)
    return head + site_list + struct.pack(f"{order}2I", *milc_sums(data, order)) + data


def openqcd(links):
    lx, ly, lz, lt = extents_of(links)
    matrices = []
    for t, x, y, z in itertools.product(range(lt), range(lx), range(ly), range(lz)):
        if (t + x + y + z) % 2:
            matrices += [links[3, t, z, y, x], links[3, t - 1, z, y, x]]
            matrices += [links[0, t, z, y, x], links[0, t, z, y, x - 1]]
            matrices += [links[1, t, z, y, x], links[1, t, z, y - 1, x]]
            matrices += [links[2, t, z, y, x], links[2, t, z - 1, y, x]]
    head = struct.pack("<4id", lt, lx, ly, lz, 3 * formulas.plaquette(links)[0])
    return head + np.array(matrices, "<c16").tobytes()


def ddalphaamg(links, order="<"):
    head = struct.pack(f"{order}4id", *links.shape[1:5], 3 * formulas.plaquette(links)[0])
    return head + site_major(links[::-1], f"{order}c16")


def gauge_file(format, links):
    """The content of a file as another program might write it."""
    if format in ("ildg", "scidac"):
        return lime(ildg_records(links) if format == "ildg" else scidac_records(links))
    return {"nersc": nersc, "milc": milc, "openqcd": openqcd, "ddalphaamg": ddalphaamg}[format](links)


def as_stored(format, links):
    """The links that a file of default precision holds."""
    return links.astype(np.complex64) if format == "milc" else links
