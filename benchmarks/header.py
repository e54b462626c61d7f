"""What it costs a file to include a header of 30 declared structs and use none, beside cereal."""

import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "include"
STRUCTS = 30
FIELDS = "id, name, values, labels, note"
OURS = "#include <ironpickle/ironpickle.hpp>\n"
CEREALS = "#include <cereal/archives/binary.hpp>\n" + "".join(
    f"#include <cereal/types/{name}.hpp>\n"
    for name in ("map", "memory", "optional", "string", "vector")
)


def struct(index: int, inside: str = "") -> str:
    """Each third one holds a list of the one before it."""
    element = f"Record{index - 1}" if index % 3 == 2 else "double"
    return f"""
struct Record{index} {{
  int id = 0;
  std::string name;
  std::vector<{element}> values;
  std::map<std::string, int> labels;
  std::optional<float> note;
  {inside}
}};
"""


def sources() -> dict[str, str]:
    serialize = f"template <class Archive> void serialize(Archive& a) {{ a({FIELDS}); }}"
    declared = "".join(
        f"{struct(i)}IRONPICKLE_FIELDS(Record{i}, {FIELDS});\n" for i in range(STRUCTS)
    )
    return {
        "default": OURS + declared,
        "on use": "#define IRONPICKLE_REGISTER_ON_USE\n" + OURS + declared,
        "cereal": CEREALS + "".join(struct(i, serialize) for i in range(STRUCTS)),
    }


def cpu_seconds(source: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file.cpp").write_text(source)
        before = used()
        command = ["c++", "-std=c++20", "-O2", f"-I{INCLUDE}", "-c", "file.cpp"]
        subprocess.run(command, cwd=folder, check=True)
        return used() - before


def measure() -> dict[str, float]:
    rounds = [{name: cpu_seconds(one) for name, one in sources().items()} for _ in range(3)]
    return {name: statistics.median(one[name] for one in rounds) for name in sources()}


if __name__ == "__main__":
    print(measure())
