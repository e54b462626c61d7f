"""Source packages, from this machine's Debian mirror."""

import hashlib
import io
import re
import subprocess
import tarfile
import urllib.request


def download_source(package, path, sha256):
    """The bytes of the file at `path` on the mirror that has `package`."""
    apt = subprocess.check_output(["apt-get", "download", "--print-uris", package])
    mirror = re.search(r"'(.*/)pool/", apt.decode())[1]
    with urllib.request.urlopen(mirror + path, timeout=120) as response:
        data = response.read()
    assert hashlib.sha256(data).hexdigest() == sha256
    return data


def unpack_source(package, path, sha256, folder):
    """Unpacks that file in an empty folder, and returns its root."""
    with tarfile.open(fileobj=io.BytesIO(download_source(package, path, sha256))) as archive:
        archive.extractall(folder, filter="data")
    [root] = folder.iterdir()
    return root
