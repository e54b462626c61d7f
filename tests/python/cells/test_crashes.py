"""A crash in compiled source names its function and line, also on a worker that has no compiler."""

import re
import signal
import sys

import pytest
from processes import NO_COMPILER, python, run, script
from toolchain import PREFIX

import ironpickle as ip

SOURCE = """\
#include <cassert>
[[gnu::noinline]] int read_at(long address) {
  return *reinterpret_cast<volatile int*>(address);  // A private remark.
}
int descend(int depth) { volatile int own[50]{}; return descend(depth + 1) + own[depth % 50]; }
int crash(std::string how, int zero) {
  if (how == "read") return 1 + read_at(zero);
  if (how == "assert") assert(zero != 0);
  if (how == "divide") return 7 / zero;
  if (how == "recurse") return descend(zero);
  if (how == "call") return 1 + reinterpret_cast<int (*)()>(long{zero})();
  return 0;
}
"""
LOAD = "import faulthandler, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
LOAD += "crash = ip.loads(data)"


@pytest.fixture(scope="module")
def message():
    return ip.dumps(ip.compile_plugin(SOURCE, name="faulty").crash)


def last_words(message, *code):
    result = run(script(LOAD, *code), message, env=NO_COMPILER)
    return -result.returncode, result.stderr.decode()


@pytest.mark.parametrize(
    ("how", "number", "cause", "places"),
    [
        ("read", signal.SIGSEGV, "segmentation fault", [("read_at", 3), ("crash", 7)]),
        ("assert", signal.SIGABRT, "abort", [("crash", 8)]),
        ("divide", signal.SIGFPE, "division by zero", [("crash", 9)]),
        ("recurse", signal.SIGSEGV, "stack overflow", [("descend", 5)]),
        ("call", signal.SIGSEGV, "segmentation fault", [("crash", 11)]),
    ],
)
def test_a_crash_is_reported_and_then_reaches_faulthandler(message, how, number, cause, places):
    ended_by, printed = last_words(message, f"crash({how!r}, 0)")
    report, _, rest = printed.partition("ironpickle: ")[2].partition("Fatal Python error")
    assert ended_by == number
    assert cause in report.splitlines()[0]
    for function, line in places:
        assert any(
            one.startswith(f"  {function}") and one.endswith(f"line {line} of the plugin faulty")
            for one in report.splitlines()
        ), report
    assert len(report.splitlines()) < 20
    assert "most recent call first" in rest


def test_a_thread_that_overflows_its_stack_is_reported_with_no_other_handler(message):
    ended_by, printed = last_words(
        message,
        "import threading; faulthandler.disable()",
        "threading.Thread(target=crash, args=('recurse', 0)).start()",
    )
    assert ended_by == signal.SIGSEGV
    assert "stack overflow" in printed
    assert "line 5 of the plugin faulty" in printed


def test_a_handler_that_comes_later_hands_the_crash_on(message):
    code = "faulthandler.disable(); crash('', 0); faulthandler.enable(); crash('read', 0)"
    ended_by, printed = last_words(message, code)
    assert ended_by == signal.SIGSEGV
    assert "line 3 of the plugin faulty" in printed.partition("Fatal Python error")[2]


def test_a_crash_elsewhere_is_not_blamed_on_the_plugin(message):
    ended_by, printed = last_words(message, "import ctypes; crash('', 0); ctypes.string_at(0)")
    assert ended_by == signal.SIGSEGV
    assert printed.startswith("Fatal Python error")


def test_a_load_installs_no_handler(message):
    python(
        """
        import faulthandler; faulthandler.disable()
        caught = lambda: [line for line in open("/proc/self/status") if "SigCgt" in line]
        before = caught()
        crash = ip.loads(data)
        assert caught() == before
        crash("", 0)
        assert caught() != before
        """,
        data=message,
    )


def test_the_table_of_lines_has_no_path_and_no_comment(message, tmp_path_factory):
    # conda's compilers give every library a search path into their environment.
    message = re.sub(re.escape(sys.prefix.encode()) + rb"(/bin/\.\.)?/lib\b(?!/)", b"", message)
    for secret in PREFIX, "/usr/include", "/tmp/", tmp_path_factory.getbasetemp(), "private remark":
        assert str(secret).encode() not in message
