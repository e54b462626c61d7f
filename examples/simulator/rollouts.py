"""Ray actors roll out a Python subclass of a C++ simulator's interface, inside its C++ loop."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# Ray would contact a public DNS server, cloud metadata addresses and its usage server. These
# settings, the file in HOME and the arguments of `init` turn that off.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray

import ironpickle as ip

simulator = ip.compile_plugin(
    Path(__file__).with_name("simulator.cpp").read_text(),
    flags=subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True).split(),
)


class Parking(simulator.Env):  # type: ignore[misc, name-defined]
    """The cart must stop at `goal`, in a wind that grows with each episode."""

    def __init__(self, goal: float) -> None:
        super().__init__()
        self.goal, self.wind = goal, 0.0

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self.wind += 0.001

    def disturb(self, force: Any) -> None:
        force[1] += self.wind

    def judge(self, after: Any, time: int) -> Any:
        distance = abs(after[0] - self.goal)
        return simulator.Step(reward=-distance, done=bool(distance < 0.01 and time > 20))


class Actor:
    def __init__(self, env: Parking) -> None:
        self.env = env

    def play(self, seeds: range) -> tuple[list[float], list[float]]:
        returns = [simulator.roll_out(self.env, gains=[0.3, 0.2], seed=seed) for seed in seeds]
        return returns, self.env.state.tolist()


with tempfile.TemporaryDirectory() as home:
    os.environ["HOME"] = home
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with ray.init(address="local", include_dashboard=False, resources={"TPU": 0}, num_cpus=2):
        jobs = [(Parking(0.1), range(3)), (Parking(-0.2), range(3, 6))]
        actors: list[Any] = [ray.remote(Actor).remote(env) for env, _ in jobs]
        remote = ray.get([one.play.remote(job[1]) for one, job in zip(actors, jobs, strict=True)])

local = [Actor(env).play(seeds) for env, seeds in jobs]
print("on Ray:", remote)
print("here:", local)
