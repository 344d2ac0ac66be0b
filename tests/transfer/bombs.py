"""Small archives that unpack to far more."""

import json
import struct
import zipfile
import zlib

from storage.migrations import known_revisions

MB = 2**20
MADE = "2026-12-01T09:00Z"
OWNER = json.dumps({"id": 1, "name": "owner", "created_at": MADE})
ZEROS = "users/owner/zeros"


def manifest(files=()):
    return json.dumps(
        {
            "format": 1,
            "revision": min(known_revisions()),
            "created_at": MADE,
            "tables": {"users": {"rows": 1, "last_id": 1}},
            "files": {name: {"mode": 0, "modified_ns": 0} for name in files},
        }
    )


def with_members(path, members, method=zipfile.ZIP_DEFLATED):
    sound = {"backup.json": manifest(), "tables/users.jsonl": OWNER}
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in (sound | members).items():
            archive.writestr(name, content)


def with_zeros(path, megabytes, claimed_megabytes=None):
    """A sound backup with one file of zeros. One deflated block is repeated, which is quick."""
    packer, zeros, checksum = zlib.compressobj(wbits=-15), bytes(MB), 0
    block = packer.compress(zeros) + packer.flush(zlib.Z_FULL_FLUSH)
    for _ in range(megabytes):
        checksum = zlib.crc32(zeros, checksum)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("backup.json", manifest([ZEROS]))
        archive.writestr("tables/users.jsonl", OWNER)
        archive.writestr(f"files/{ZEROS}", block * megabytes + packer.flush())
        member = archive.getinfo(f"files/{ZEROS}")
        member.compress_type, member.CRC = zipfile.ZIP_DEFLATED, checksum
        member.file_size = (claimed_megabytes or megabytes) * MB


def with_long_listing(path, megabytes):
    entry = b"PK\1\2".ljust(46, b"\0")
    listing = entry * (megabytes * MB // len(entry))
    path.write_bytes(listing + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(listing), 0, 0))
