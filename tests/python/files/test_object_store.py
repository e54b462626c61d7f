"""S3, on a real MinIO. It runs on a machine with no route out, whose only network is loopback."""

import sys
from pathlib import Path

import pytest
from network import Machine
from processes import script

pytestmark = pytest.mark.slow

ADDRESS = "127.0.0.1:9000"
OFFLINE = {
    "MINIO_UPDATE": "off",
    "MINIO_BROWSER": "off",
    "MINIO_CALLHOME_ENABLE": "off",
    "MINIO_ROOT_USER": "tester",
    "MINIO_ROOT_PASSWORD": "no-real-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
}
START = f"""
import signal, s3fs
S3 = dict(endpoint_url="http://{ADDRESS}", key="tester", secret="no-real-secret")
store = s3fs.S3FileSystem(**S3)
store.makedirs("runs", exist_ok=True)
save = lambda value, url, **more: ip.save(value, url, storage_options=S3, **more)
restore = lambda url, *key: ip.restore(url, *key, storage_options=S3)

def traffic():
    return int(open("/proc/net/dev").read().partition("lo:")[2].split()[0])

def after_the_first_part(act):
    usual = s3fs.S3File._upload_chunk
    def upload(file, final=False):
        result = usual(file, final)
        assert file.parts and not final
        act()
        return result
    s3fs.S3File._upload_chunk = upload
"""


@pytest.fixture(scope="module")
def on_machine(tmp_path_factory):
    server = Path(sys.prefix, "minio/bin/minio")
    with Machine(tmp_path_factory.mktemp("store"), **OFFLINE) as machine:
        machine.start([server, "server", "--address", ADDRESS, "objects"])
        machine.wait_for("API: http")
        yield lambda program: machine.run(script(START, program))


def test_a_fresh_process_reads_what_was_uploaded_and_of_one_tensor_only_its_ranges(on_machine):
    state = "state = {name: np.arange(3_000_000) + ord(name) for name in 'abc'}"
    on_machine(f"""
        {state}
        save(state, "s3://runs/deep/[1].ipk", background=True)
        ip.save_parameters(state, "s3://runs/c.ipk", only=["c"], storage_options=S3)
    """)
    on_machine(f"""
        {state}
        url = "s3://runs/deep/[1].ipk"
        assert all((one == state[name]).all() for name, one in restore(url).items())
        for read in (
            lambda: ip.open(url, storage_options=S3).tensors["b"],
            lambda: ip.read_parameters(url, only=["b"], storage_options=S3)["b"],
            lambda: restore(url, "b"),
        ):
            before = traffic()
            assert (read() == state["b"]).all()
            assert 0 < traffic() - before - state["b"].nbytes < 1_000_000
        model = {{"c": np.zeros(3_000_000, int)}}
        ip.load_parameters(model, "s3://runs/c.ipk", storage_options=S3)
        assert (model["c"] == state["c"]).all()
    """)


def test_an_upload_that_fails_is_stopped_or_is_killed_leaves_the_old_object(on_machine):
    on_machine("""
        import multiprocessing
        url, large = "s3://runs/last.ipk", np.ones(8_000_000)
        save("old", url)
        for kind in (ConnectionResetError, KeyboardInterrupt):
            usual = s3fs.S3File._upload_chunk
            def fail():
                raise kind
            after_the_first_part(fail)
            with raises(kind):
                save(large, url)
            s3fs.S3File._upload_chunk = usual
            gc.collect()
            assert restore(url) == "old" and store.list_multipart_uploads("runs") == []

        if os.fork() == 0:
            after_the_first_part(lambda: os.kill(os.getpid(), signal.SIGKILL))
            save(large, url, background=True).result()
        assert os.wait()[1] == signal.SIGKILL
        assert restore(url) == "old" and len(store.list_multipart_uploads("runs")) == 1
    """)


def test_each_refusal_of_the_store_is_one_of_our_errors(on_machine):
    on_machine("""
        url = "s3://runs/taken.ipk"
        save(np.ones(9), url, overwrite=False)
        with raises(FileExistsError, url):
            save(2, url, overwrite=False)
        for kind in (ip.LoadError, FileNotFoundError):
            with raises(kind, "s3://runs/none.ipk"):
                restore("s3://runs/none.ipk")
        with raises(ip.SaveError, "bucket"):
            save(1, "s3://no-such-bucket/a.ipk")
        for kind in (ip.SaveError, PermissionError):
            with raises(kind, "storage_options"):
                ip.save(1, url, storage_options=S3 | {"secret": "another"})

        archive = ip.open(url, storage_options=S3)
        store.ls("runs")
        ip.save(np.zeros(90), url, storage_options=S3 | {"skip_instance_cache": True})
        with raises(ip.LoadError, "open it again"):
            archive.tensors["value"]
        assert restore(url).tolist() == [0] * 90
    """)
