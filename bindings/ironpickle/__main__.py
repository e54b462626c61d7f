"""The `ironpickle` command."""

import argparse
import contextlib
import json
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from ironpickle import _native
from ironpickle._base import display, secret_keys
from ironpickle._base.errors import CorruptError, Error, IncompatibleError, TrustError
from ironpickle._compiled.compiler import PREFIX
from ironpickle._files import safetensors
from ironpickle._files.archive import Archive
from ironpickle._files.saving import Report

_EXIT_CODES = {CorruptError: 3, TrustError: 4, IncompatibleError: 5}
_EPILOG = (
    "exit codes: 0 done; 1 a file could not be read or written; 2 wrong usage; 3 damaged, or not "
    "an archive; 4 a wrong or missing signature; 5 a newer format"
)


@contextlib.contextmanager
def _progress(label: str) -> Iterator[Report]:
    shown = []

    def report(done: float) -> None:
        if sys.stderr.isatty():
            shown.append(done)
            print(
                f"\r{label} [{'#' * int(30 * done):<30}] {done:4.0%}",
                end="",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield report
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _inspect(arguments: argparse.Namespace) -> None:
    archive = Archive(arguments.file)
    if not arguments.json:
        print(archive)
        return
    facts = {
        "size": arguments.file.stat().st_size,
        "signer": archive.signer,
        "code": [one._asdict() for one in archive.code],
        "types": [one._asdict() for one in archive.types],
        "tensors": {name: archive.tensors.info(name)._asdict() for name in archive.tensors},
    }
    print(json.dumps(facts, indent=2))


def _verify(arguments: argparse.Namespace) -> None:
    file = _native.Archive(arguments.file)
    signature = f"signed by {file.signer()}" if file.signer() else "not signed"
    if arguments.key and file.signer() not in arguments.key:
        raise TrustError(f"the file is {signature}. Get it from the key's owner.")
    with _progress("verifying") as report:
        file.verify(report)
    with _progress("hashing") as report:
        digest = file.digest(report)
    print(f"whole, {signature}\n{digest}")


def _convert_file(arguments: argparse.Namespace) -> None:
    to_archive = safetensors.is_safetensors(arguments.source)
    code = [] if to_archive else Archive(arguments.source).code
    if arguments.target.suffix == (".safetensors" if to_archive else ".ipk"):
        _parser().error("convert needs a safetensors file on one side, and an archive on the other")
    if code:
        print(
            "ironpickle: only the tensors are converted, and not the code or its objects.",
            file=sys.stderr,
        )
    convert = safetensors.from_safetensors if to_archive else safetensors.to_safetensors
    with _progress("converting") as report:
        convert(arguments.source, arguments.target, arguments.overwrite, report)


def _keygen(arguments: argparse.Namespace) -> None:
    print(_native.generate_key(arguments.key))


def _sign(arguments: argparse.Namespace) -> None:
    target = arguments.output or arguments.file
    with _progress("signing") as report:
        _native.Archive(arguments.file).copy_to(
            target,
            _native.SaveOptions(arguments.key, arguments.overwrite or not arguments.output),
            report,
        )
    print(_native.Archive(target).signer())


def _public_key(text: str) -> str:
    with contextlib.suppress(Error):
        if (key := _native.trust_entry(text.encode(errors="ignore"))).startswith("ed25519:"):
            return key
    raise argparse.ArgumentTypeError("pass the 'ed25519:…' line that keygen printed")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ironpickle", description="Works on archives, and runs none of their code.", epilog=_EPILOG
    )
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the folder of the CMake package"
    )
    commands = parser.add_subparsers(title="commands")

    def command(name: str, run: object, text: str, *paths: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text, epilog=_EPILOG)
        added.set_defaults(run=run)
        for path in paths:
            added.add_argument(path, type=Path)
        return added

    inspect = command("inspect", _inspect, "list the tensors, types, code and signer", "file")
    inspect.add_argument("--json", action="store_true")
    verify = command("verify", _verify, "check every byte, and print the digest", "file")
    verify.add_argument("--key", action="append", type=_public_key, help="require this signer")
    convert = command(
        "convert", _convert_file, "convert from or to safetensors", "source", "target"
    )
    convert.add_argument("--overwrite", action="store_true")
    command("keygen", _keygen, "write a new secret key, and print its public key", "key")
    sign = command("sign", _sign, "sign a file, in place of any earlier signature", "file")
    sign.add_argument("--key", type=Path, required=True, help="the file that keygen wrote")
    sign.add_argument("--output", type=Path, help="write the signed file here")
    sign.add_argument("--overwrite", action="store_true")
    return parser


def main() -> int:
    parser = _parser()
    if secret_keys.holds_one("".join(sys.argv[1:])):  # A blank may have split it in two.
        parser.error(f"an argument is {secret_keys.ADVICE}")
    arguments = parser.parse_args()
    if arguments.cmake_dir:
        print(PREFIX / "lib" / "cmake" / "ironpickle")
        return 0
    if "run" not in arguments:
        parser.error("give a command")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        arguments.run(arguments)
    except (Error, OSError) as error:
        print(f"ironpickle: {display.printable(str(error))}", file=sys.stderr)
        return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
