"""Private libraries that are loaded once for many builds."""

import shutil
import subprocess

import pytest
from processes import python
from rebuilds import rebuilt
from toolchain import Toolchain
from witnesses import Witnesses, edit, runpath, soname

HERE = runpath("$ORIGIN")
MEGABYTE = 1 << 20


@pytest.fixture
def make(tmp_path, tmp_path_factory):
    return Witnesses.made_in(tmp_path / "sender", tmp_path_factory)


def builds(count):
    return [f"build-{number:02}" for number in range(count)]


def second_build(plugin):
    return edit(plugin, b"build-00", b"build-01", to=plugin.with_name("libsecond.so"))


def tags_of(make, code, **options):
    return python(code, files=[make.folder], **options).decode().split()


@pytest.mark.parametrize(
    "env",
    [{}, pytest.param({"XDG_CACHE_HOME": "/dev/null"}, marks=pytest.mark.slow)],
    ids=["cache", "memory"],
)
def test_twenty_builds_hold_one_copy_of_a_shared_library_and_of_what_it_links(make, env):
    size = 4 * MEGABYTE
    fortran = make.library("libfortran.so", "fortran")
    blas = make.library("libblas.so", "blas", "-DTHREAD", f"-DBALLAST={size}", fortran, HERE)
    plugin = make.plugin(blas, HERE, tag="build-00")
    for report in rebuilt(plugin, 20, "share=['libblas.so']", env):
        assert report.tags == ["fortran", "blas", *builds(20)]
        assert (report.first["threads"], report.others["threads"]) == (1, 0)
        assert (report.first["cache"] > size) == (not env)
        assert max(report.others["cache"], report.others["memory"]) < 19 * size / 3


def test_the_fiftieth_build_loads_with_a_private_library_that_has_static_tls(make):
    runtime = make.library("libruntime.so", "runtime", "-DSTATIC_TLS")
    plugin = make.plugin(runtime, make.library("libown.so", "own"), HERE, tag="build-00")
    for report in rebuilt(plugin, 50):
        assert (report.tags.count("runtime"), report.tags.count("own")) == (1, 50)


@pytest.mark.slow
def test_the_twentieth_build_loads_with_a_private_libgomp(make):
    make.folder.mkdir()
    ask = [Toolchain().compiler, "-print-file-name=libgomp.so.1"]
    shutil.copy(subprocess.check_output(ask, text=True).strip(), make.folder)
    plugin = make.plugin(make.folder / "libgomp.so.1", HERE, tag="build-00")
    assert [report.tags for report in rebuilt(plugin, 20)] == [builds(20)] * 2


@pytest.mark.slow
def test_a_runtime_is_known_by_its_name_in_a_wheel_too(make):
    names = ["libtbb-0123abcd.so.12", "libtbbq.so"]
    libraries = [make.library(name, name.partition(".")[0]) for name in names]
    second_build(make.plugin(*libraries, HERE, tag="build-00"))
    tags = tags_of(make, "ip.load_plugin('libplugin.so'), ip.load_plugin('libsecond.so')")
    assert (tags.count("libtbb-0123abcd"), tags.count("libtbbq")) == (1, 2)


def test_a_shared_library_is_loaded_again_when_it_or_one_below_it_has_changed(make):
    deep = make.library("libdeep.so", "deep-0")
    make.plugin(make.library("libblas.so", "blas-0", deep, HERE), HERE)
    tags = tags_of(
        make,
        """
        for name in (None, "blas", "deep"):
            if name:
                with open(f"lib{name}.so", "r+b") as file:
                    file.seek(file.read().index(f"{name}-0".encode()))
                    file.write(f"{name}-1".encode())
            ip.load_plugin("libplugin.so", share=["libblas.so"])
        """,
    )
    assert " ".join(tags) == "deep-0 blas-0 plugin blas-1 plugin deep-1 blas-1 plugin"


def test_the_processs_own_copy_serves_unless_its_file_was_replaced(make):
    blas = make.library("libblas.so", "blas-0", soname("libblas.so"))
    edit(blas, b"blas-0", b"blas-1", to=make.folder / "rebuilt")
    make.plugin(blas, HERE)
    tags = tags_of(
        make,
        """
        import ctypes
        ctypes.CDLL("./libblas.so")
        assert ip.load_plugin("libplugin.so", share=["libblas.so"]).libraries == ["libblas.so"]
        os.replace("rebuilt", "libblas.so")
        ip.load_plugin("libplugin.so", share=["libblas.so"])
        """,
    )
    assert tags == ["blas-0", "plugin", "blas-1", "plugin"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_process_never_gets_a_second_openmp_runtime_of_llvm(make, order):
    other = make.library("other/libomp.so", "omp", soname("libomp.so"), "-DBALLAST=1")
    make.library("other/libuser.so", "user", other, HERE)
    make.plugin(make.library("libomp.so", "omp", soname("libomp.so")), HERE)
    steps = ["ctypes.CDLL('other/libuser.so')", "ip.load_plugin('libplugin.so')"][::order]
    assert sorted(tags_of(make, "; ".join(["import ctypes", *steps]))) == ["omp", "plugin", "user"]


def test_a_library_that_calls_into_its_plugin_is_never_shared(make):
    runtime = make.library("libruntime.so", "runtime", "-DSTATIC_TLS", "-DCALLS=callback")
    second_build(make.plugin(runtime, "-DDEFINES=callback", HERE, tag="build-00"))
    tags = tags_of(
        make,
        """
        with raises(ip.LoadError, "libruntime.so", "cannot be shared", "'callback' of the plugin"):
            ip.load_plugin("libplugin.so", share=["libruntime.so"])
        ip.load_plugin("libplugin.so"), ip.load_plugin("libsecond.so")
        """,
    )
    assert " ".join(tags) == "runtime build-00 build-00 runtime build-01 build-01"


@pytest.mark.slow
def test_a_plugin_that_has_static_tls_itself_is_told_what_to_do(make):
    plugin = make.plugin("-DSTATIC_TLS", tag="build-00")
    with pytest.raises(AssertionError, match=r"IncompatibleError: .*static TLS.* initial-exec"):
        rebuilt(plugin, 50)


def test_the_choice_travels_in_a_reference_and_a_wrong_one_is_explained(make):
    second_build(make.plugin(make.library("libblas.so", "blas"), HERE, tag="build-00"))
    printed = python(
        """
        with raises(ip.LoadError, "cannot share libtypo.so", "links no library of that name"):
            ip.load_plugin("libplugin.so", share=["libtypo.so"])
        with raises(TypeError, "in a list"):
            ip.load_plugin("libplugin.so", share="libblas.so")
        both = [
            ip.load_plugin(name, by_value=False, share=["libblas.so"]).Witness()
            for name in ("libplugin.so", "libsecond.so")
        ]
        send(b"|" + ip.dumps(both))
        """,
        files=[make.folder],
    )
    tags, message = printed.split(b"|", 1)
    assert tags.split() == [b"blas", b"build-00", b"build-01"]
    assert len(message) < 2000
    env = {"IRONPICKLE_PLUGIN_PATH": make.folder}
    assert python("ip.loads(data)", data=message, env=env) == tags


@pytest.mark.slow
def test_cells_share_a_library(make):
    make.library("libblas.so", "blas")
    tags = tags_of(
        make,
        """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance(ipython_dir=os.getcwd())
        ip.load_ipython_extension(shell)
        flags = ["-Wl,--no-as-needed", "-L.", "-lblas", f"-Wl,-rpath,{os.getcwd()}"]
        shell.run_cell_magic("cpp", " ".join(["--share=libblas.so", *flags]), "int first;")
        assert ip.compile_plugin("int second;", flags=flags, share=["libblas.so"]).libraries
        """,
    )
    assert tags == ["blas"]
