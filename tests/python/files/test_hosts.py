"""Files cross between Python and C++."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from processes import output_of, python, run
from toolchain import EXAMPLES, IRONPICKLE, LAYERS, PREFIX, PYTHON, ROOT, Toolchain

import ironpickle as ip

RPATH = f"-Wl,-rpath,{PREFIX}/lib"
MODEL = """
demo = ip.load_plugin("liblayers.so")
class Shifted(demo.Linear):
    def forward(self, x):
        return super().forward(x) + self.shift
first = Shifted(2, 2) if NOTEBOOK else demo.Linear(2, 2)
first.shift = np.ones(2, "f4")
model = demo.Sequential([first, demo.Activation("gelu"), demo.LayerNorm(2)])
ip.save(model, PATH)
print(ip.open(PATH).digest(), *model(np.array([1, -2], "f4")).tolist())
"""


def save_model(folder, notebook):
    settings = f"NOTEBOOK, PATH = {notebook}, {str(folder / 'model.ipk')!r}"
    digest, *output = python(settings, MODEL, files=[LAYERS]).decode().split()
    return ["model.ipk", digest, "1", "-2"], list(map(float, output))


def numbers(output):
    return [float.fromhex(word) for word in output.decode().split()]


def test_a_native_model_from_python_runs_in_a_predictor_that_has_none(tmp_path):
    arguments, expected = save_model(tmp_path, notebook=False)
    assert b"python" not in subprocess.check_output(["ldd", EXAMPLES / "predictor"])
    assert numbers(output_of([EXAMPLES / "predictor", *arguments], files=[tmp_path])) == expected


def test_a_notebook_layer_is_named_by_a_host_without_python_which_still_reads_tensors(tmp_path):
    result = run(
        [EXAMPLES / "predictor", *save_model(tmp_path, notebook=True)[0]], files=[tmp_path]
    )
    assert (result.returncode, b"'__main__.Shifted'" in result.stderr) == (5, True)
    assert b"layers.0.shift float32[2]" in result.stdout


@pytest.mark.slow  # conda-forge's newer Pythons come without libpython.
def test_a_host_that_embeds_python_runs_it_whole_but_only_with_trust(tmp_path):
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("LDLIBRARY"))
    link = [library, f"-Wl,-rpath,{library.parent}", "-rdynamic", RPATH]
    host = Toolchain().run(
        tmp_path / "bin/host",
        ROOT / "examples/predictor/embedding.cpp",
        *PYTHON,
        *IRONPICKLE,
        *link,
    )
    arguments, expected = save_model(tmp_path / "files", notebook=True)
    options = {"files": [tmp_path / "files"], "env": {"PATH": Path(sys.executable).parent}}
    assert numbers(output_of([host, *arguments], **options)) == expected
    arguments[1] = ip.load_plugin(LAYERS).digest
    assert b"not trusted" in run([host, *arguments], **options).stderr


def test_cpp_reads_pythons_plain_data_and_python_reads_cpps(tmp_path):
    program = Toolchain().run(tmp_path / "exchange", "exchange.cpp", *IRONPICKLE, RPATH)
    checkpoint = """
        group = {"lr": 0.1, "betas": (0.9, np.float32(0.5)), "params": [-1], "mode": 2}
        group["fused"] = None
        optimizer = {"state": {0: {"m": np.arange(2.0)}}, "param_groups": [group]}
        """
    output = python(
        checkpoint,
        f"""
        import shutil, subprocess
        model = ip.load_plugin("liblayers.so").Linear(2, 2)
        ip.save({{"model": model, "optimizer": optimizer, "step": 300}}, "python.ipk")
        refusals = subprocess.check_output([{str(program)!r}])
        assert b"300 does not fit uint8" in refusals and b"no key of the stored dict" in refusals
        for name in ("optimizer.ipk", "model.ipk"):
            shutil.copy(name, {str(tmp_path)!r})
        print(model(np.ones(2, "f4")).tolist())
        """,
        files=[LAYERS],
    )
    assert output == python(
        checkpoint,
        """
        loaded = ip.restore("optimizer.ipk")
        assert loaded["param_groups"] == [group] and type(loaded["param_groups"][0]["mode"]) is int
        assert loaded["state"][0]["m"].tolist() == [0, 1] and loaded["loads"] == 1
        print(ip.restore("model.ipk", trust=True)(np.ones(2, "f4")).tolist())
        """,
        files=tmp_path.glob("*.ipk"),
    )


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 300], ids=["one tensor", "many tensors"])
@pytest.mark.wide
def test_four_and_a_half_gibibytes_cross_exactly(tmp_path, count):
    size = (9 << 26) // count + 1
    common = f"""
        import resource, xxhash
        PATH, SIZE, COUNT = {str(tmp_path / "huge")!r}, {size}, {count}
        def summary(arrays):
            assert sum(one.nbytes for one in arrays) > 4.5 * 2**30
            print([(one.shape, one.dtype, xxhash.xxh3_64_hexdigest(one)) for one in arrays])
        """
    sent = python(
        common,
        """
        demo = ip.load_plugin("liblayers.so")
        model = demo.Sequential([demo.Linear() for _ in range(COUNT)])
        for i, layer in enumerate(model.layers):
            layer.weight = np.arange(i, i + SIZE)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        ip.save(model, PATH + ".ipk")
        assert (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 < 64e6
        with open(PATH + ".pkl", "wb") as file:
            file.write(ip.dumps(model))
        buffers = []
        message = ip.dumps(model, buffer_callback=buffers.append)
        summary(ip.loads(message, buffers=buffers).state_dict().values())
        """,
        files=[LAYERS],
    )
    for reading in [
        'ip.restore(PATH + ".ipk", trust=True).state_dict()',
        'ip.read_parameters(PATH + ".ipk")',
        'ip.loads(open(PATH + ".pkl", "rb").read()).state_dict()',
    ]:
        checks = f"""
            state = {reading}
            for i in range(COUNT):
                assert state[f"layers.{{i}}.weight"][[0, -1]].tolist() == [i, i + SIZE - 1]
            summary(state.values())
            """
        assert python(common, checks) == sent
    for file in tmp_path.iterdir():
        file.unlink()
