"""Loads many builds of one plugin in a process, sends each to another, and measures both."""

import json
import shutil

from processes import python
from witnesses import edit

_MEASURE = """
    import ctypes, json, pathlib

    def footprint():
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        status = pathlib.Path("/proc/self/status").read_text()
        return {
            "memory": 1024 * int(status.partition("VmRSS:")[2].split()[0]),
            "threads": len(os.listdir("/proc/self/task")),
            "cache": sum(file.stat().st_size for file in pathlib.Path("cache").glob("*/*.so")),
        }

    def measure(load, count):
        marks = [footprint()]
        for number in range(count):
            load(number)
            if number in (0, count - 1):
                marks.append(footprint())
        print(json.dumps([{key: b[key] - a[key] for key in a} for a, b in zip(marks, marks[1:])]))
"""


class Report:
    """The tags that were printed, and the growth for the `first` build and for all the `others`."""

    def __init__(self, printed):
        *self.tags, figures = printed.decode().splitlines()
        self.first, self.others = json.loads(figures)


def rebuilt(plugin, count, options="", env=None):
    """Returns the sender's Report and the receiver's. The plugin's tag must be `build-00`."""
    messages = plugin.parent.with_name("messages")
    messages.mkdir()
    for number in range(count):
        edit(plugin, b"build-00", b"build-%02d" % number, to=plugin.with_name(f"{number}.so"))
    send_all = f"""
        def load(number):
            plugin = ip.load_plugin(f"{plugin.parent}/{{number}}.so", {options})
            pathlib.Path(f"{messages}/{{number}}").write_bytes(ip.dumps(plugin.Witness()))
        measure(load, {count})
    """
    sender = Report(python(_MEASURE, send_all, env=env))
    shutil.rmtree(plugin.parent)
    receive_all = f"""
        def load(number):
            got = ip.loads(pathlib.Path(f"{messages}/{{number}}").read_bytes())
            assert len(ip.dumps(got)) == os.path.getsize(f"{messages}/{{number}}")
        measure(load, {count})
    """
    receiver = Report(python(_MEASURE, receive_all, env=env))
    shutil.rmtree(messages)
    return sender, receiver
