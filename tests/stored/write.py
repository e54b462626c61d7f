"""python write.py FOLDER GROUP: stores a group's cases with the ironpickle that Python finds."""

import sys
from pathlib import Path

from forms import cases_of

import ironpickle as ip


def main(folder, group):
    target = Path(folder, group).absolute()
    target.mkdir(parents=True)
    for name, case in cases_of(group).items():
        case.store(target / name)
    print(f"{group}: written by {Path(ip.__file__).parent}")


if __name__ == "__main__":
    main(*sys.argv[1:])
