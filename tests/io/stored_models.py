"""The models of the fixtures, and a way to edit a model file as if `save` had written it."""

import hashlib
import json
import zipfile
from functools import cache

from stored import write_fixtures

from fastsvm.io import FORMAT_VERSION

CURRENT = write_fixtures.HERE / f"v{FORMAT_VERSION}"
NAMES = list(write_fixtures.MODELS)
fresh = cache(write_fixtures.make)


def unpack(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    del members["sha256"]
    return json.loads(members.pop("model.json")), members


def pack(path, manifest, arrays, digest=None, compression=zipfile.ZIP_STORED):
    """Follows docs/model-files.md."""
    members = {"model.json": json.dumps(manifest).encode(), **arrays}
    members["sha256"] = digest or hashlib.sha256(b"".join(members.values())).hexdigest()
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path
