"""Runs a function in a forked child, and stops it before each system call that concerns files.

    child = Child(lambda: ip.save(1, "a.ipk"))
    for call in child:
        if call.name == "fsync":
            call.fail(errno.EIO)
    assert child.outcome == "refused"

It uses ptrace, so it sees the calls of C++, Python and Rust alike. Its numbers are x86-64's.
"""

import ctypes
import errno
import os
import signal
import traceback

import ironpickle as ip

_NAMES = {
    0: "read", 1: "write", 3: "close", 9: "mmap", 16: "ioctl", 17: "pread", 18: "pwrite",
    73: "flock", 74: "fsync", 77: "ftruncate", 82: "rename", 83: "mkdir", 84: "rmdir", 87: "unlink",
    91: "fchmod", 93: "fchown", 191: "getxattr", 193: "getxattr", 217: "getdents",
    257: "openat", 263: "unlinkat", 264: "rename", 265: "linkat", 285: "fallocate", 306: "syncfs",
    316: "renameat2",
}  # fmt: skip
# Those for memory, signals, threads, clocks and the process itself. Any other is taken to concern
# files, so a call that the library begins to use is covered too.
_OTHERS = {10, 11, 12, 13, 14, 25, 28, 39, 62, 63, 99, 107, 131, 186, 202, 204, 228, 231, 302, 318}
_TRACE_ME, _GET_REGISTERS, _SET_REGISTERS, _TO_NEXT_CALL, _SET_OPTIONS = 0, 12, 13, 24, 0x4200
_MARK_CALLS_AND_DIE_WITH_US = 0x100001
_RESULT, _NUMBER, _ARGUMENTS = 10, 15, (14, 13, 12, 7, 9, 8)
_ANONYMOUS = 0x20

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


def _request(what, pid, data=None):
    if _ptrace(what, pid, None, data) != 0:
        raise OSError(ctypes.get_errno(), "ptrace failed")


class Call:
    def __init__(self, registers):
        self.registers = registers
        self.name = _NAMES.get(registers[_NUMBER], f"call {registers[_NUMBER]}")
        self.arguments = [registers[place] for place in _ARGUMENTS]
        self.answer = None

    def fail(self, code):
        """The kernel does not see the call. With a code of 0 it seems to succeed."""
        self.registers[_NUMBER], self.answer = -1, -code

    def shorten(self):
        """A read or a write moves only half of its bytes."""
        self.registers[_ARGUMENTS[2]] = (self.arguments[2] + 1) // 2


def local_disk(call):
    pass


def network_disk(call):
    """As NFS with `nolock`: no nameless files, no flags on a rename, and locks that stop nobody."""
    if (
        call.name == "openat" and call.arguments[2] & os.O_TMPFILE == os.O_TMPFILE
    ) or call.name == "fallocate":
        call.fail(errno.EOPNOTSUPP)
    elif call.name == "renameat2":
        call.fail(errno.EINVAL)
    elif call.name == "flock":
        call.fail(0)


def disk_without_links(call):
    """As many FUSE mounts."""
    network_disk(call)
    if call.name == "linkat":
        call.fail(errno.EPERM)


def sequential_disk(call):
    """As a mount of HDFS, or of an object store that copies to rename: a file only grows."""
    disk_without_links(call)
    if call.name in ("pwrite", "ftruncate"):
        call.fail(errno.EOPNOTSUPP)
    elif call.name == "getxattr":
        call.fail(errno.EIO)


def disk_without_rename(call):
    """As a mount of an object store that does only what the store can."""
    sequential_disk(call)
    if call.name in ("rename", "renameat2"):
        call.fail(errno.ENOSYS)
    elif call.name in ("fchmod", "fchown"):
        call.fail(errno.EPERM)


class Child:
    """Once it has ended, `outcome` is "done", "refused" or "killed", and `message` the error."""

    def __init__(self, work, disk=local_disk):
        self.outcome = self.message = None
        self._disk = disk
        self._pipe, report = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _run(work, self._pipe, report)
        os.close(report)
        assert self._wait() == signal.SIGSTOP, self.message
        _request(_SET_OPTIONS, self.pid, _MARK_CALLS_AND_DIE_WITH_US)
        self._calls = self._trace()

    def __iter__(self):
        return self

    def __next__(self):
        return next(self._calls)

    def finish(self):
        for _ in self:
            pass
        return self.outcome

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self._calls.close()
        self._wait()

    def _trace(self):
        registers = (ctypes.c_longlong * 27)()
        is_working = True
        while self._step():
            _request(_GET_REGISTERS, self.pid, registers)
            number, call = registers[_NUMBER], Call(registers)
            is_working &= not (call.name == "close" and call.arguments[0] == self._pipe)
            is_memory = call.name == "mmap" and call.arguments[3] & _ANONYMOUS
            is_terminal = call.name == "ioctl" and call.arguments[0] <= 2
            if is_working and number not in _OTHERS and not (is_memory or is_terminal):
                self._disk(call)
                if call.answer is None:
                    yield call
                _request(_SET_REGISTERS, self.pid, registers)
            if not self._step():
                return
            if call.answer is not None:
                _request(_GET_REGISTERS, self.pid, registers)
                registers[_RESULT] = call.answer
                _request(_SET_REGISTERS, self.pid, registers)

    def _step(self):
        """On to the start or the end of a call. False if the child has ended."""
        pending = None
        while True:
            _request(_TO_NEXT_CALL, self.pid, pending)
            pending = self._wait()
            if pending in (None, signal.SIGTRAP | 0x80):
                return pending is not None

    def _wait(self):
        status = os.waitpid(self.pid, 0)[1]
        if os.WIFSTOPPED(status):
            return os.WSTOPSIG(status)
        self.message = os.read(self._pipe, 1 << 16).decode()
        os.close(self._pipe)
        code = os.waitstatus_to_exitcode(status)
        self.outcome = {0: "done", 1: "refused", -signal.SIGKILL: "killed"}.get(code, "crashed")
        return None


def _run(work, end_mark, report):
    code, message = 2, ""
    try:
        _request(_TRACE_ME, 0)
        os.kill(os.getpid(), signal.SIGSTOP)
        work()
        code = 0
    except (ip.Error, OSError) as error:
        code, message = 1, str(error)
    except BaseException:
        message = traceback.format_exc()
    finally:
        try:
            os.close(end_mark)  # It tells the tracer that the calls after it are not the work's.
            os.write(report, message[-4000:].encode(errors="replace"))
        finally:
            os._exit(code)
