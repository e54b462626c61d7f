"""`python -m ironpickle --cmake-dir`."""

import argparse

from ironpickle._compiler import PREFIX


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ironpickle")
    parser.add_argument(
        "--cmake-dir",
        action="store_true",
        required=True,
        help="print the folder of the CMake package, for -Dironpickle_DIR",
    )
    parser.parse_args()
    print(PREFIX / "lib" / "cmake" / "ironpickle")


if __name__ == "__main__":
    main()
