"""A learner trains a policy. Four Ray actors and a C++ process follow it by weight updates.

    python learner.py FOLLOWER

FOLLOWER is the program that follower.cpp builds. One actor is killed on the way, and rejoins.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# These keep Ray from contacting other machines: see ../ray/on_ray.py.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
import torch
from torch import nn

import ironpickle as ip

STEPS, KILLED_AT = 50, 20


def new_policy() -> Any:
    return nn.Sequential(nn.Linear(64, 512), nn.Tanh(), nn.Linear(512, 512), nn.Linear(512, 4))


def digest_of(weights: dict[str, Any]) -> str:
    parts = [weights[name].view(torch.uint8).numpy().tobytes() for name in sorted(weights)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class Actor:
    """It begins with random weights of its own."""

    def __init__(self) -> None:
        self.policy, self.decoder = new_policy().bfloat16(), ip.Decoder()

    def follow(self, update: bytes) -> str:
        self.decoder.load_parameters(self.policy, update)
        return digest_of(self.policy.state_dict())


class Learner:
    """It trains in float32, and publishes in bfloat16, where few values change in one step."""

    def __init__(self) -> None:
        self.policy = new_policy()
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=1e-6)

    def step(self) -> None:
        states = torch.randn(32, 64)
        self.optimizer.zero_grad()
        (self.policy(states) - states[:, :4]).square().mean().backward()
        self.optimizer.step()

    def weights(self) -> dict[str, Any]:
        return {name: one.bfloat16() for name, one in self.policy.state_dict().items()}


def train(folder: Path) -> None:
    learner, encoder = Learner(), ip.Encoder()
    start_actor: Any = ray.remote(Actor).options(num_cpus=0).remote
    actors = [start_actor() for _ in range(4)]
    ip.save_parameters(learner.weights(), folder / "start.ipk")
    command = [sys.argv[1], str(folder / "start.ipk"), str(folder / "end.ipk")]
    sizes = []
    with subprocess.Popen(command, stdin=subprocess.PIPE) as follower:
        assert follower.stdin is not None
        for step in range(STEPS):
            learner.step()
            weights = learner.weights()
            update = encoder.dumps_parameters(weights)  # One message serves all five.
            sizes.append(len(update))
            follower.stdin.write(len(update).to_bytes(8, "little") + update)
            if step == KILLED_AT:
                ray.kill(actors[0])
            shared = ray.put(update)
            for place, reply in enumerate([actor.follow.remote(shared) for actor in actors]):
                try:
                    digest = ray.get(reply)
                except ray.exceptions.RayActorError:
                    # Another Encoder's first update has every value. The rest are not held up.
                    actors[place] = start_actor()
                    whole = ip.Encoder().dumps_parameters(weights)
                    digest = ray.get(actors[place].follow.remote(whole))
                    print(f"actor {place} has rejoined")
                assert digest == digest_of(weights)
    assert follower.returncode == 0
    followed = ip.load_parameters(Actor().policy, folder / "end.ipk")
    assert digest_of(followed.state_dict()) == digest_of(learner.weights())
    print(f"all five have the learner's bits after {STEPS} steps")
    print(f"an update is {sizes[0] * (STEPS - 1) // sum(sizes[1:])} times smaller than the weights")


with tempfile.TemporaryDirectory() as home:
    os.environ["HOME"] = home
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with ray.init(address="local", include_dashboard=False, resources={"TPU": 0}, num_cpus=1):
        train(Path(home))
