"""python check.py ITEM...: loads stored items of one group, and checks them.

It writes the outcomes as a line of JSON: for each item's name, "whole" or a traceback.
"""

import json
import sys
import traceback
from pathlib import Path

from forms import cases_of


def outcome_of(case, path):
    try:
        checked = [case.check(value) for value in case.read(path)]
    except Exception:
        return traceback.format_exc()
    return "whole" if checked else "nothing was read"


def main(paths):
    cases = cases_of(paths[0].parent.name)
    print(json.dumps({path.name: outcome_of(cases[path.name], path) for path in paths}))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
