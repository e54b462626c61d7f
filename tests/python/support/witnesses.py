"""Tiny libraries that each print a tag when they are loaded, and plugins that link them."""

import dataclasses
import shutil
from pathlib import Path

from once import built_once
from toolchain import IRONPICKLE, PREFIX, Toolchain, in_parallel


def runpath(*folders):
    return f"-Wl,--enable-new-dtags,-rpath,{':'.join(map(str, folders))}"


def rpath(*folders):
    return f"-Wl,--disable-new-dtags,-rpath,{':'.join(map(str, folders))}"


def soname(name):
    return f"-Wl,-soname,{name}"


def edit(file, old, new, to=None):
    """Replaces bytes by as many others, which is far quicker than building again."""
    contents = file.read_bytes()
    assert old in contents
    assert len(old) == len(new)
    (to or file).write_bytes(contents.replace(old, new))
    return to or file


@dataclasses.dataclass(frozen=True)
class Witnesses:
    """Builds in `folder`. A Path among the flags is a library to link, by its soname or name."""

    parts: Path
    folder: Path

    @classmethod
    def made_in(cls, folder, tmp_path_factory):
        def build(parts):
            run = Toolchain().run
            in_parallel(
                lambda: run(parts / "plugin.o", "witness_plugin.cpp", "-c", IRONPICKLE[0]),
                lambda: run(
                    parts / "host",
                    "witness_host.cpp",
                    rpath("$ORIGIN/hosts-own", PREFIX / "lib"),
                    *IRONPICKLE,
                    "-ldl",
                ),
            )

        return cls(built_once(tmp_path_factory, "witnesses", build), folder)

    def library(self, path, tag, *flags):
        words = [f'-DTAG="{tag}"', "-shared", "-s", "-pthread", "-nodefaultlibs"]
        for flag in ["-Wl,--no-as-needed", *flags, "-ldl", "-lpthread", "-lc"]:
            words += [f"-L{flag.parent}", f"-l:{flag.name}"] if isinstance(flag, Path) else [flag]
        return Toolchain().run((self.folder / path).resolve(), "witness.cpp", *words)

    def plugin(self, *flags, path="libplugin.so", tag="plugin"):
        runtime = [str(IRONPICKLE[1]), "-lstdc++", "-lgcc_s", "-lgcc"]
        return self.library(path, tag, str(self.parts / "plugin.o"), *flags, *runtime)

    def host(self, folder):
        """Its DT_RPATH has the subfolder `hosts-own`."""
        folder.mkdir(exist_ok=True)
        return shutil.copy(self.parts / "host", folder)
