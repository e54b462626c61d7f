"""A machine with no route out, made of unprivileged namespaces, for the engines to run on."""

import os
import shlex
import subprocess
import time

NEAR, FAR = "10.0.0.1", "10.0.0.2"
TIMEOUT = 180

# It is the first process of the machine, so all the others end when its input is closed.
_BOOT = """
hostname localhost
ip link set lo up
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
echo ready
read -r _
"""
_SECOND_NETWORK = f"""
ip netns add far
ip link add near type veth peer name far netns far
ip address add {NEAR}/30 dev near
ip link set near up
nsenter --net=/run/netns/far sh -ec '
    ip link set lo up
    ip address add {FAR}/30 dev far
    ip link set far up'
"""
_NAMESPACES = ["--user", "--net", "--mount", "--uts"]


def without(folders, *command):
    """The command, in a view of the file system where those folders are empty."""
    mounts = "".join(f"mount -t tmpfs tmpfs {shlex.quote(str(folder))}\n" for folder in folders)
    return ["unshare", "--mount", "sh", "-ec", f'{mounts}exec "$@"', "sh", *command]


def far_away(*command):
    """The command, at the other end of `add_second_network`'s cable."""
    return ["nsenter", "--net=/run/netns/far", *command]


class Machine:
    """Its processes have `home` as their folder, and of our environment only the path.

    If any of them has tried to reach the outside, leaving the `with` block fails.
    """

    def __init__(self, home, **environment):
        self.home = home
        self._environment = {
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "HOME": home,
            "TMPDIR": "/run",
            "OPENBLAS_NUM_THREADS": "1",
            **environment,
        }
        self._log = home / "services.log"
        self._services = []

    def __enter__(self):
        isolated = [*_NAMESPACES, "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
        self._boot = subprocess.Popen(
            ["unshare", *isolated, "sh", "-ec", _BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
        )
        assert self._boot.stdout.readline() == b"ready\n", "the engines need user namespaces"
        return self

    def __exit__(self, kind, *error):
        attempts = self.attempts_to_leave()
        self._boot.communicate()
        for service in self._services:
            service.wait()
        assert kind or attempts == 0, "a process tried to reach an address outside the machine"

    def attempts_to_leave(self):
        """How often the kernel has found no IPv4 route, in any of the machine's networks."""
        both = "cat /proc/net/snmp; test ! -e /run/netns/far || "
        counters = self.run(["sh", "-c", both + shlex.join(far_away("cat", "/proc/net/snmp"))])
        rows = [line.split() for line in counters.splitlines() if line.startswith("Ip:")]
        return sum(int(row[rows[0].index("OutNoRoutes")]) for row in rows[1::2])

    def add_second_network(self):
        self.run(["sh", "-ec", _SECOND_NETWORK])

    def start(self, command):
        """Leaves it running until the machine ends."""
        with self._log.open("ab") as log:
            self._services.append(
                subprocess.Popen(
                    self._inside(command, self.home),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                )
            )

    def wait_for(self, words, times=1):
        """Until what was started has printed them."""
        deadline = time.monotonic() + TIMEOUT
        while (log := self._log.read_text()).count(words) < times:
            assert time.monotonic() < deadline, log
            assert all(service.poll() is None for service in self._services), log
            time.sleep(0.05)

    def run(self, command, data="", home=None, seconds=TIMEOUT):
        """Returns its output. That goes through files, which its children may keep open."""
        output, errors = self.home / "output", self.home / "errors"
        with output.open("w") as stdout, errors.open("w") as stderr:
            try:
                status = subprocess.run(
                    self._inside(command, home or self.home),
                    input=data.encode(),
                    stdout=stdout,
                    stderr=stderr,
                    env=self._environment | ({"XDG_CACHE_HOME": home / "cache"} if home else {}),
                    timeout=seconds,
                ).returncode
            except subprocess.TimeoutExpired:
                status = "timed out"
        logs = [log.read_text()[-6000:] for log in (errors, output, self._log) if log.exists()]
        assert status == 0, "\n".join([f"it ended with: {status}", *logs])
        return output.read_text()

    def _inside(self, command, folder):
        boot = self._boot.pid
        return [
            *("nsenter", f"--target={boot}", *_NAMESPACES, "--preserve-credentials"),
            *(f"--pid=/proc/{boot}/ns/pid_for_children", "env", f"--chdir={folder}", *command),
        ]
