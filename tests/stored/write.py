"""python write.py FOLDER GROUP: stores the cases of a group that the folder lacks.

It uses the ironpickle that Python finds, and leaves out the cases of other versions of Python and
those that need a GPU which it lacks.
"""

import sys
from pathlib import Path

from forms import cases_of

import ironpickle as ip


def main(folder, group):
    target = Path(folder, group).absolute()
    target.mkdir(parents=True, exist_ok=True)
    for name, case in cases_of(group).items():
        is_possible = case.can_be_made and case.python in (None, sys.version_info[:2])
        if is_possible and not (target / name).exists():
            case.store(target / name)
    print(f"{group}: written by {Path(ip.__file__).parent}")


if __name__ == "__main__":
    main(*sys.argv[1:])
