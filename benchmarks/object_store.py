"""Prints a tensor's size, and the bytes that cross the network when it is read from a MinIO.

weights.py runs it in new namespaces, where the only network is loopback, so nothing else is counted
and nothing can leave. The server ends with this process.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import s3fs

import ironpickle as ip

ADDRESS, USER, PASSWORD = "127.0.0.1:9000", "benchmark", "no-real-secret"
OPTIONS = {"endpoint_url": f"http://{ADDRESS}", "key": USER, "secret": PASSWORD}


def traffic() -> int:
    return int(Path("/proc/net/dev").read_text().partition("lo:")[2].split()[0])


def main(source: str, name: str) -> None:
    os.environ |= {
        "AWS_EC2_METADATA_DISABLED": "true",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
    }
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    folder = tempfile.mkdtemp(dir=Path(source).parent)
    command = [f"{sys.prefix}/minio/bin/minio", "server", "--address", ADDRESS, folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    server = subprocess.Popen(command, env=os.environ | {"HOME": folder}, text=True, **pipes)  # type: ignore[call-overload]
    next(line for line in server.stdout if "API: http" in line)

    state = ip.read_parameters(source)
    s3fs.S3FileSystem(**OPTIONS).mkdir("runs")
    ip.save(state, "s3://runs/model.ipk", storage_options=OPTIONS, progress=False)
    before = traffic()
    tensor = ip.open("s3://runs/model.ipk", storage_options=OPTIONS).tensors[name]
    if not numpy.array_equal(tensor, state[name]):
        raise RuntimeError("the tensor has wrong values")
    print(tensor.nbytes, traffic() - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
