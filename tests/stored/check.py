"""python check.py ITEM...: loads stored items of one group, and checks them.

It writes the outcomes as a line of JSON: for each item's name, "whole", "incompatible" or a
traceback.
"""

import json
import sys
import traceback
from pathlib import Path

from forms import cases_of

import ironpickle as ip

unmarshalled = []


def note_bytecode(event, _):
    if event == "marshal.loads" and "ironpickle" in sys._getframe(1).f_globals["__name__"]:
        unmarshalled.append(event)


def outcome_of(case, path):
    checked = []
    unmarshalled.clear()
    try:
        checked.extend(case.check(value) for value in case.read(path))
    except ip.IncompatibleError as error:
        is_at_once = "holds bytecode of Python" in str(error) and not (checked or unmarshalled)
        return "incompatible" if is_at_once and loads_refuses(path) else traceback.format_exc()
    except Exception:
        return traceback.format_exc()
    return "whole" if checked else "nothing was read"


def loads_refuses(path):
    """A message is read by a stock unpickler first, whose refusal ends the reading."""
    if path.suffix != ".pkl":
        return True
    try:
        ip.loads(path.read_bytes())
    except ip.IncompatibleError:
        return not unmarshalled
    return False


def main(paths):
    cases = cases_of(paths[0].parent.name)
    sys.addaudithook(note_bytecode)
    print(json.dumps({path.name: outcome_of(cases[path.name], path) for path in paths}))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
