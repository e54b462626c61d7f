"""Local copies of the releases that cmake/releases.cmake pins, from Debian's source packages."""

import fcntl
import shutil

from debian_sources import download_source
from releases import check
from toolchain import ROOT

# These are the pinned archives, byte for byte, so the build finds them by their checksums.
_ARCHIVES = {
    "d/dlpack/dlpack_1.0.orig.tar.gz": (
        "f8cfdcb634ff3cf0e3d9a3426e019e1c6469780a3b0020c9bc4ecc09cf9abcb1"
    ),
    "g/googletest/googletest_1.12.1.orig.tar.gz": (
        "81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2"
    ),
    "libs/libsodium/libsodium_1.0.22.orig.tar.gz": (
        "5838bb0c3da6148c24ebe531d1ed1297de9a87aea77d426bcd99f289e681631c"
    ),
    "x/xxhash/xxhash_0.8.3.orig.tar.gz": (
        "aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80"
    ),
}
# Debian has packed these anew, so the build gets them unpacked.
_FOLDERS = {
    "boost-1.88.0": (
        "b/boost1.88/boost1.88_1.88.0.orig.tar.xz",
        "5fe04fe91e9148c233784082a27a9bc5e0efef2d0eac5ea0940cf455d97f9fdc",
    ),
    "cereal-1.3.2": (
        "libc/libcereal/libcereal_1.3.2+dfsg.orig.tar.xz",
        "387053deac860f685c58041f220e062ac12cb53dd2eef23af883f3f50a148e9c",
    ),
}


def _download(path, sha256):
    return download_source("libcereal-dev", f"pool/main/{path}", sha256)


def pinned_sources():
    """The environment variables that lead a build to them. They are kept between runs."""
    folder = ROOT / "build/pinned-sources"
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for path, sha256 in _ARCHIVES.items():
                (folder / path.rpartition("/")[2]).write_bytes(_download(path, sha256))
            for name, source in _FOLDERS.items():
                (folder / name).mkdir()
                tar = ["tar", "-xJ", "--strip-components=1", "-C", folder / name]
                check(*tar, input=_download(*source))
            (folder / "done").touch()
    return {"IRONPICKLE_SOURCES": str(folder)}
