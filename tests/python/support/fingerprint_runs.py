"""Checks that a case has one fingerprint in every run, and another after each change."""

import json
import random
import sys

from fingerprint_cases import files_of, variants_of, with_noise
from processes import sent_by

# Runs each source as the script of a folder of its own.
_RUN = """
import importlib, json, tempfile, types
sys.dont_write_bytecode = True

def run(script, files, is_used, is_sent):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
            with open(f"{folder}/{name}", "w") as file:
                file.write(text)
        sys.path.insert(0, folder)
        sys.modules["__main__"] = main = types.ModuleType("__main__")
        main.__file__ = f"{folder}/script.py"
        exec(compile(script, main.__file__, "exec"), vars(main))
        found = {"made": ip.fingerprint(main.obj)}
        if is_used:
            vars(main).get("use", int)()
            found["used"] = ip.fingerprint(main.obj)
        if is_sent and not files:
            sent = vars(main).get("sent", main.obj)
            found |= {"sent": ip.fingerprint(sent), "message": ip.dumps(sent).hex()}
        sys.path.remove(folder)
        for name in files:
            for module in (name.partition("/")[0], name[:-3].replace("/", ".")):
                sys.modules.pop(module, None)
    return found

def attempt(job):
    try:
        if type(job) is list:
            return run(*job)
        return {"made": ip.fingerprint(ip.loads(bytes.fromhex(job)))}
    except Exception:
        return {"error": __import__("traceback").format_exc()}

this = sys.modules["__main__"]
found = {name: list(map(attempt, jobs)) for name, jobs in json.loads(data).items()}
send(json.dumps(found).encode())
"""


def _results_of(jobs, seed, interpreter):
    data, env = json.dumps(jobs).encode(), {"PYTHONHASHSEED": seed}
    results = json.loads(sent_by(_RUN, data=data, env=env, interpreter=interpreter))
    for name, its in results.items():
        for result in its:
            assert "error" not in result, f"{name}: {result['error']}"
    return results


class Runs:
    """The first process has every variant. The second has other seeds, lines and comments, and
    makes each value twice. The third only loads the first one's messages."""

    def __init__(self, cases, interpreter=sys.executable):
        self.variants = {name: variants_of(case) for name, case in cases.items()}
        noise = random.Random(18)
        every = {
            name: [[*files_of(one), not at, not at] for at, one in enumerate(sources)]
            for name, sources in self.variants.items()
        }
        moved = {
            name: [[*files_of(with_noise(sources[0], noise)), False, False] for _ in range(2)]
            for name, sources in reversed(self.variants.items())
        }
        self.first = _results_of(every, 1, interpreter)
        self.second = _results_of(moved, 2, interpreter)
        sent = {
            name: [its[0]["message"]] for name, its in self.first.items() if "message" in its[0]
        }
        self.third = _results_of(sent, 3, interpreter)

    def of(self, name):
        return self.first[name][0]["made"]


class Promises:
    """A subclass has the fixtures `runs` and `name`."""

    def test_it_is_equal_with_other_seeds_addresses_paths_lines_and_comments(self, runs, name):
        assert [one["made"] for one in runs.second[name]] == [runs.of(name)] * 2

    def test_it_differs_after_each_change(self, runs, name):
        seen = {}
        for source, result in zip(runs.variants[name], runs.first[name], strict=True):
            assert seen.setdefault(result["made"], source) == source
        assert len(seen) > 2

    def test_using_a_value_does_not_change_it(self, runs, name):
        assert runs.first[name][0]["used"] == runs.of(name)

    def test_a_copy_in_another_process_has_the_same(self, runs, name):
        first = runs.first[name][0]
        assert runs.third.get(name, []) == [{"made": first.get("sent")}] * ("message" in first)
