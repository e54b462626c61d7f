"""The `ironpickle` command."""

import argparse
import contextlib
import functools
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from ironpickle import _native
from ironpickle._base import display, secret_keys
from ironpickle._base.errors import CorruptError, Error, IncompatibleError, SaveError, TrustError
from ironpickle._base.progress import Report, reporting
from ironpickle._compiled.toolchain import PREFIX
from ironpickle._files import message_file, safetensors, shards
from ironpickle._files.archive import Archive
from ironpickle._files.locations import urls
from ironpickle._objects import classes, stubs

_EXIT_CODES = {CorruptError: 3, TrustError: 4, IncompatibleError: 5}
_EPILOG = (
    "exit codes: 0 done; 1 a file could not be read or written; 2 wrong usage; 3 damaged, or not "
    "an archive; 4 a wrong or missing signature; 5 a newer format"
)
# Other programs would take a file with such a name for what it is not.
_FORMATS = {
    ".ipk": "an archive",
    ".safetensors": "safetensors",
    **dict.fromkeys([".pt", ".pth", ".pt2", ".bin", ".ckpt"], "PyTorch's format"),
    **dict.fromkeys([".pdparams", ".pdopt", ".pdiparams"], "Paddle's format"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "a pickle"),
    **dict.fromkeys([".npy", ".npz"], "NumPy's format"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    **dict.fromkeys([".pb", ".tflite"], "TensorFlow's format"),
    **dict.fromkeys([".zip", ".tar", ".gz", ".xz", ".zst"], "a packed file"),
    ".keras": "Keras's format",
    ".onnx": "ONNX",
    ".gguf": "GGUF",
    ".msgpack": "MessagePack",
    ".json": "JSON",
}


# A bar for each step, on a terminal.
_progress = functools.partial(reporting, None, delay=0)


def _inspect(arguments: argparse.Namespace) -> None:
    if isinstance(arguments.file, Path) and message_file.holds_message(arguments.file):
        _inspect_message(arguments)
        return
    archive = Archive(arguments.file)
    if not arguments.json:
        print(archive)
        return
    facts = {
        "size": archive._handle.file.size(),
        "signer": archive.signer,
        "code": [one._asdict() for one in archive.code],
        "requires": archive.requires,
        "types": [one._asdict() for one in archive.types],
        "tensors": {name: archive.tensors.info(name)._asdict() for name in archive.tensors},
    }
    print(json.dumps(facts, indent=2))


def _inspect_message(arguments: argparse.Namespace) -> None:
    report = message_file.explain(arguments.file)
    facts = {
        "size": report.size,
        "carries": [one._asdict() for one in report.carries],
        "requires": report.requires,
        "own_modules": list(report.own_modules),
    }
    print(json.dumps(facts, indent=2) if arguments.json else report)


def _verify(arguments: argparse.Namespace) -> None:
    file = Archive(arguments.file)._handle.file
    signature = f"signed by {file.signer()}" if file.signer() else "not signed"
    if arguments.key and file.signer() not in arguments.key:
        raise TrustError(f"the file is {signature}. Get it from the key's owner.")
    with _progress("verifying") as report:
        file.verify(report)
    with _progress("hashing") as report:
        digest = file.digest(report)
    print(f"whole, {signature}\n{digest}")


def _convert_file(arguments: argparse.Namespace) -> None:
    source, target = arguments.source, arguments.target
    if safetensors.is_safetensors(source):
        _check_target(arguments, ".ipk", [source])
        _convert_to_archive(functools.partial(safetensors.read, source), arguments)
    elif index := shards.index_at(source):
        model = shards.Shards(index)
        _check_target(arguments, ".ipk", [index, *model.files])
        _convert_to_archive(model.read, arguments)
    else:
        archive = Archive(source)
        _check_target(arguments, ".safetensors", [source])
        if archive.code:
            print(
                "ironpickle: only the tensors are converted, and not the code or its objects.",
                file=sys.stderr,
            )
        with _progress("converting") as report:
            safetensors.from_archive(archive, target, arguments.overwrite, report)


def _convert_to_archive(
    read: Callable[[Report], safetensors.Contents], arguments: argparse.Namespace
) -> None:
    with _progress("reading") as report:
        contents = read(report)
    with _progress("writing") as report:
        safetensors.to_archive(contents, arguments.target, arguments.overwrite, report)


def _check_target(arguments: argparse.Namespace, suffix: str, inputs: list[Path]) -> None:
    target = arguments.target
    if target.exists() and any(map(target.samefile, inputs)):
        _parser().error(f"{str(target)!r} is the file to convert. Give the new one another name.")
    named = _FORMATS.get(target.suffix.lower(), _FORMATS[suffix])
    if named != _FORMATS[suffix]:
        _parser().error(
            f"{str(target)!r} is a name for {named}, and this source converts only to "
            f"{_FORMATS[suffix]}. End the name with {suffix}."
        )
    if target.is_file() and not arguments.overwrite:
        raise SaveError(f"{str(target)!r} exists. Pass --overwrite.")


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


def _write_stubs(arguments: argparse.Namespace) -> None:
    target = arguments.output
    if target and target.suffix != ".pyi":
        _parser().error(f"{str(target)!r} is no name for stubs. End it with .pyi.")
    is_another = target and target.exists() and not stubs.is_ours(target)
    if is_another and not arguments.overwrite:
        raise SaveError(
            f"{str(target)!r} exists, and this command did not write it. Pass --overwrite."
        )
    # What the plugin prints as it loads must not end up in the stubs.
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        text = stubs.stub_of(classes.load_plugin(arguments.plugin)).encode()
        (target.write_bytes if target else output.write)(text)


def _path(text: str) -> Path:
    try:
        path = _native.user_path(text)
    except Error as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    # Path drops the "./", without which "./~" would be taken for the home folder.
    return path.absolute() if text.startswith("./") else path


def _path_or_url(text: str) -> Path | str:
    return text if urls.is_url(text) else _path(text)


def _public_key(text: str) -> str:
    with contextlib.suppress(Error):
        if (key := _native.trust_entry(text.encode(errors="ignore"))).startswith("ed25519:"):
            return key
    raise argparse.ArgumentTypeError("pass the 'ed25519:…' line that keygen printed")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ironpickle",
        description="Works on archives, and runs none of their code. Only `stubs` loads a plugin.",
        epilog=_EPILOG,
    )
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the folder of the CMake package"
    )
    parser.add_argument(
        "--pkg-config-dir", action="store_true", help="print the folder of ironpickle.pc"
    )
    commands = parser.add_subparsers(title="commands")

    def command(name: str, run: object, text: str, *paths: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text, epilog=_EPILOG)
        added.set_defaults(run=run)
        for path in paths:
            added.add_argument(path, type=_path)
        return added

    inspect = command("inspect", _inspect, "list what an archive or a message holds and needs")
    inspect.add_argument("--json", action="store_true")
    verify = command("verify", _verify, "check every byte, and print the digest")
    for reader in (inspect, verify):
        reader.add_argument("file", type=_path_or_url, help="a path, or the URL of an archive")
    verify.add_argument("--key", action="append", type=_public_key, help="require this signer")
    convert = command(
        "convert",
        _convert_file,
        "convert from or to safetensors, or from its shards",
        "source",
        "target",
    )
    convert.add_argument("--overwrite", action="store_true")
    command("keygen", _keygen, "write a new secret key, and print its public key", "key")
    sign = command("sign", _sign, "sign a file, in place of any earlier signature", "file")
    sign.add_argument("--key", type=_path, required=True, help="the file that keygen wrote")
    sign.add_argument("--output", type=_path, help="write the signed file here")
    sign.add_argument("--overwrite", action="store_true")
    typed = command("stubs", _write_stubs, "load a plugin, and write its .pyi file", "plugin")
    typed.add_argument("-o", "--output", type=_path, help="write it here, and do not print it")
    typed.add_argument("--overwrite", action="store_true")
    return parser


def main() -> int:
    parser = _parser()
    if secret_keys.holds_one("".join(sys.argv[1:])):  # A blank may have split it in two.
        parser.error(f"an argument is {secret_keys.ADVICE}")
    arguments = parser.parse_args()
    if arguments.cmake_dir or arguments.pkg_config_dir:
        print(PREFIX / "lib" / ("cmake/ironpickle" if arguments.cmake_dir else "pkgconfig"))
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
