"""Cells that were built for this CPU, on a worker of 2008 that qemu-user emulates.

The compiler that such a worker starts runs on the real CPU, so `-march=native` there would kill it.
"""

import pickle
import shutil
import signal
from pathlib import Path

import pytest
from doc_examples import output_of_cells
from processes import NO_COMPILER, output_of, run, script
from toolchain import EXAMPLES, IRONPICKLE, Toolchain, in_parallel

NO_CXX = NO_COMPILER | {"CXX": ""}
DOT = """
struct Dot : ip::Layer {
  std::vector<float> weights = std::vector<float>(64, 0.5F);
  ip::Function<float(float)> finish;
  void set_finish(float by) { finish = ip::closure([](float k, float x) { return x + k; }, by); }
  ip::Tensor forward(const ip::Tensor& x) override {
    float sum = 0;
    const auto values = x.values<float>();
    for (std::size_t i = 0; i != values.size(); ++i) sum += weights[i] * values[i];
    return ip::Tensor::of<float>({1}, {finish ? finish(sum) : sum});
  }
};
std::string widest() {
#if defined(__AVX2__)
  return "avx2";
#elif defined(__SSE4_2__)
  return "sse4.2";
#else
  return "sse2";
#endif
}
"""
MAKE_DOT = "dot = Dot(); dot.set_finish(2); value = dot, widest"
CHECK_DOT = """
    dot, widest = ip.loads(data)
    assert dot(np.arange(64, dtype="f")).tolist() == [1010]
"""


def on_nehalem(command):
    # The environment may have chosen NumPy's BLAS for the real CPU.
    return [shutil.which("qemu-x86_64"), "-cpu", "Nehalem", "-U", "OPENBLAS_CORETYPE", *command]


def old_worker(*parts, data, files=(), env=None):
    return output_of(on_nehalem(script(*parts)), data, files, env)


def sent_from(folder, *cells, **options):
    """The message of the notebook's `value`."""
    last = f"import ironpickle as ip; open('{folder}/message', 'wb').write(ip.dumps(value));"
    output_of_cells(["%load_ext ironpickle", *cells, last], **options)
    return (folder / "message").read_bytes()


@pytest.fixture(scope="module", params=["g++", "clang++"])
def native(request, tmp_path_factory):
    assert " avx2 " in Path("/proc/cpuinfo").read_text(), "these tests need a CPU with AVX2"
    cells = f"%%cpp -O3 -march=native\n{DOT}", MAKE_DOT, "assert widest() == 'avx2'"
    return sent_from(tmp_path_factory.mktemp("native"), *cells, env={"CXX": request.param})


def test_a_native_cell_gives_the_right_answer_and_goes_back_as_the_senders_class(native, tmp_path):
    cache = {"XDG_CACHE_HOME": tmp_path}
    reply = old_worker(
        CHECK_DOT,
        "assert widest() == 'sse4.2'",
        "dot.set_finish(3); send(ip.dumps(dot))",
        data=native,
        env=cache,
    )
    old_worker(CHECK_DOT, data=native, env=cache | NO_CXX)
    sender = script(
        "data, reply = pickle.loads(data)",
        CHECK_DOT,
        "back = ip.loads(reply); assert type(back) is type(dot) and widest() == 'avx2'",
        "assert back(np.arange(64, dtype='f')).tolist() == [1011]",
    )
    output_of(sender, pickle.dumps((native, reply)), env=cache | NO_CXX)


def test_with_no_compiler_the_error_says_what_is_missing(native):
    old_worker(
        """
        words = "the plugin 'Dot' needs avx, avx2", "this CPU lacks", "no C++ compiler", "--build"
        with raises(ip.IncompatibleError, *words):
            ip.loads(data)
        """,
        data=native,
        env=NO_CXX,
    )


def test_without_the_check_the_same_cell_kills_the_worker(tmp_path):
    cell = f"%%cpp -O3 -march=native -DIRONPICKLE_NO_CPU_CHECK\n{DOT}"
    worker = script("print('started', flush=True)", CHECK_DOT)
    result = run(on_nehalem(worker), sent_from(tmp_path, cell, MAKE_DOT))
    assert (result.stdout, result.returncode) == (b"started\n", -signal.SIGILL)


def test_workers_that_start_together_compile_once(tmp_path):
    data = sent_from(tmp_path, f"%%cpp -march=native\n{DOT}", MAKE_DOT)
    counting = tmp_path / "counting"
    counting.write_text(
        f"""#!/bin/sh
        case "$*" in *-###*) ;; *-shared*) echo >> {tmp_path}/links;; esac
        exec g++ "$@"
        """
    )
    counting.chmod(0o755)
    env = {"XDG_CACHE_HOME": tmp_path, "CXX": counting}
    in_parallel(*[lambda: old_worker(CHECK_DOT, data=data, env=env)] * 2)
    assert (tmp_path / "links").read_text() == "\n"


@pytest.mark.parametrize("first_line", ["%%cpp", "%%cpp -march=native"])
def test_a_cell_that_uses_earlier_ones_shares_their_classes_and_variables(tmp_path, first_line):
    data = sent_from(
        tmp_path,
        f"""{first_line}
        #include <numeric>
        struct Point {{ double x = 0; private: int hidden = 4; }};
        int moves = 0;
        int count() {{ return moves; }}
        """,
        "%%cpp\nPoint shifted(Point point, double by) { ++moves; point.x += by; return point; }",
        """%%cpp -march=native
        struct Path {
          std::vector<Point> points;
          Point end() const { return shifted(points.back(), std::gcd(4, 6) * 1.5); }
        };
        """,
        "point = Point(); point.x = 1; value = Path(points=[point]), Point, count",
    )
    check = """
        path, Point, count = ip.loads(data)
        assert type(end := path.end()) is Point and end.x == 4 and count() == 1
        send(ip.dumps((path, Point, count)))
    """
    output_of(script(check), old_worker(check, data=data), env=NO_CXX)


def test_a_later_message_brings_a_cell_that_uses_one_which_is_running(tmp_path):
    data = sent_from(
        tmp_path,
        "%%cpp -march=native\nstruct Point { double x = 0; };\ndouble total = 0;",
        "%%cpp\ndouble add(Point point) { return total += point.x; }",
        "import ironpickle as ip; value = ip.dumps(Point(x=2)), ip.dumps(add)",
    )
    old_worker(
        "point, add = map(ip.loads, ip.loads(data)); assert (add(point), add(point)) == (2, 4)",
        data=data,
    )


def test_a_pragma_counts_as_a_flag(tmp_path):
    data = sent_from(tmp_path, f'%%cpp -O3\n#pragma GCC target("avx2")\n{DOT}', MAKE_DOT)
    old_worker(CHECK_DOT, data=data)


def test_a_cell_with_several_builds_needs_no_compiler(tmp_path):
    data = sent_from(
        tmp_path,
        f"%%cpp --build=-march=x86-64-v3 --build=-march=x86-64-v2\n{DOT}",
        "%%cpp\nstd::string later() { return widest(); }",
        f"{MAKE_DOT}; value = dot, later",
    )
    output_of(script(CHECK_DOT, "assert widest() == 'avx2'"), data, env=NO_CXX)
    old_worker(CHECK_DOT, "assert widest() == 'sse4.2'", data=data, env=NO_CXX)


def test_a_private_library_travels_and_a_header_must_be_the_senders(tmp_path):
    (sender := tmp_path / "sender").mkdir()
    (sender / "scale.hpp").write_text("int factor();\nconstexpr int offset = 1;")
    (sender / "factor.cpp").write_text('[[gnu::visibility("default")]] int factor() { return 3; }')
    Toolchain().library(sender / "libfactor.so", sender / "factor.cpp")
    data = sent_from(
        tmp_path,
        f"""%%cpp -march=native -I{sender} -L{sender} -Wl,-rpath,{sender} -lfactor
        #include "scale.hpp"
        double scaled(double x) {{ return x * factor() + offset; }}
        """,
        "value = scaled",
    )
    header = (sender / "scale.hpp").read_text()
    shutil.rmtree(sender)
    old_worker(
        f"""
        with raises(ip.IncompatibleError, "needs the file 'scale.hpp'", "CPATH"):
            ip.loads(data)
        with open("scale.hpp", "w") as file:
            file.write({header.replace("1", "2")!r})
        with raises(ip.IncompatibleError, "'scale.hpp' here differs from the sender's"):
            ip.loads(data)
        with open("scale.hpp", "w") as file:
            file.write({header!r})
        assert ip.loads(data)(2) == 7
        """,
        data=data,
    )


def test_a_cell_that_needs_a_newer_libc_is_compiled_again(tmp_path):
    """The sender's linker stands in for a newer system: it names a version that is not here."""
    newer = tmp_path / "newer"
    newer.write_text(
        """#!/bin/bash
        g++ "$@" || exit
        for word; do
          if [[ $word == */plugin.so && -f $word && ! -e done ]]; then
            sed -i 's/GLIBC_2\\.2\\.5/GLIBC_9.2.5/' "$word" && touch done
          fi
        done
        """
    )
    newer.chmod(0o755)
    data = sent_from(tmp_path, f"%%cpp\n{DOT}", MAKE_DOT, env={"CXX": newer})
    output_of(script(CHECK_DOT), data)
    refusal = "with raises(ip.IncompatibleError, 'GLIBC_9.2.5', 'newer'): ip.loads(data)"
    output_of(script(refusal), data, env=NO_CXX)


def test_a_cpp_host_says_that_it_cannot_compile(tmp_path):
    cell = f"%%cpp -march=native\n{DOT}"
    output_of_cells(["%load_ext ironpickle", cell], env={"XDG_CACHE_HOME": tmp_path})
    (plugin,) = tmp_path.glob("ironpickle/compiled-*.so")
    courier = [EXAMPLES / "courier", "send-class", plugin, "message"]
    result = run(on_nehalem(courier))
    assert result.returncode == 1
    assert b"this CPU lacks. It holds its source, but only Python's" in result.stderr


@pytest.mark.parametrize("mark", ["-mneeded", "-includeironpickle/reflect/needs.hpp"])
def test_a_library_that_is_no_plugin_is_refused_if_it_records_its_needs(tmp_path, mark):
    (tmp_path / "half.cpp").write_text('extern "C" double half(double x) { return x / 2; }')
    flags = "-march=x86-64-v3", mark, IRONPICKLE[0]
    file = Toolchain(visibility="default").library(
        tmp_path / "libhalf.so", tmp_path / "half.cpp", *flags
    )
    data = output_of(
        script("import ctypes; send(ip.dumps(ctypes.CDLL('./libhalf.so')))"), files=[file]
    )
    file.unlink()
    output_of(script("ip.loads(data).half"), data)
    old_worker("with raises(ip.IncompatibleError, 'libhalf', 'avx2'): ip.loads(data)", data=data)
