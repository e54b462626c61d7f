"""Runs many checks in one sender and one worker, since each takes seconds to import a framework."""

import pickle
import textwrap

from processes import python

_RUNNER = """
import linecache, traceback

as_array = np.asarray

def run(source, name):
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), globals())

def same(one, other):
    one, other = as_array(one), as_array(other)
    if (one.dtype, one.shape) != (other.dtype, other.shape):
        return False
    if one.dtype == object:
        return one.tolist() == other.tolist()
    return one.tobytes() == other.tobytes()

def all_same(some, others):
    return all(same(*pair) for pair in zip(some, others, strict=True))

def attempt_each(checks, act):
    results, start = {}, dict(globals())
    with open(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        for name, check in checks.items():
            globals().clear()
            globals().update(start)
            try:
                results[name] = act(name, check)
            except Exception:
                results[name] = traceback.format_exc()
        pickle.dump(results, output)
"""
_SENDER = """
def at_home(name, source):
    run(source, f"<cell {name}>")
    return globals().get("message") or ip.dumps(value), globals().get("expected")

attempt_each(pickle.loads(data), at_home)
"""
_WORKER = """
def away(name, check):
    source, sent = check
    if isinstance(sent, str):
        return sent
    globals().update(message=sent[0], expected=sent[1], value=ip.loads(sent[0]))
    run(source, f"<check {name}>")

attempt_each(pickle.loads(data), away)
"""


def failures_of(checks, start, env=None, worker_env=None):
    """Each check is a cell that makes `value` or `message`, and a cell for the worker.

    The worker has both, and `expected` if the first cell has made it. Returns a traceback or None
    for each. Both processes begin with `start`.
    """
    cells = {name: [*map(textwrap.dedent, check)] for name, check in checks.items()}
    sent = _results(start, _SENDER, {name: home for name, (home, _) in cells.items()}, env)
    work = {name: (away, sent[name]) for name, (_, away) in cells.items()}
    return _results(start, _WORKER, work, worker_env or env)


def _results(start, role, work, env):
    return pickle.loads(python(_RUNNER, start, role, data=pickle.dumps(work), env=env))
