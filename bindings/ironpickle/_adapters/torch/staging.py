"""Large copies between a GPU and main memory, through two small buffers of pinned memory.

A GPU reaches only pinned memory at the bus's speed, and pinning a whole model would be slow and
would take that memory from the system. So a copy goes in pieces: while one crosses the bus, the CPU
moves the other. torch keeps the buffers for its next request of that size.
"""

import torch

PIECE = 16 << 20


def copy(source: torch.Tensor, target: torch.Tensor) -> None:
    """They have one dtype and one shape. It has finished when this returns."""
    remote = source if source.is_cuda else target
    is_staged = remote.is_cuda and source.nbytes > PIECE
    if not (is_staged and source.is_contiguous() and target.is_contiguous()):
        target.copy_(source)
        return
    sources, targets = [one.view(-1).view(torch.uint8).split(PIECE) for one in (source, target)]
    stream = torch.cuda.current_stream(remote.device)
    with torch.cuda.device(remote.device):  # Or pinning would start the first GPU too.
        buffers = [
            torch.empty(PIECE, dtype=torch.uint8, device="cpu", pin_memory=True) for _ in "ab"
        ]
    try:
        (_download if source.is_cuda else _upload)(sources, targets, buffers, stream)
    finally:
        stream.synchronize()


def _download(
    sources: list[torch.Tensor],
    targets: list[torch.Tensor],
    buffers: list[torch.Tensor],
    stream: torch.cuda.Stream,
) -> None:
    def start(at: int) -> torch.Tensor:
        return buffers[at % 2][: len(sources[at])].copy_(sources[at], non_blocking=True)

    coming = start(0)
    for at, target in enumerate(targets):
        stream.synchronize()
        arrived = coming
        if at + 1 < len(sources):
            coming = start(at + 1)
        target.copy_(arrived)


def _upload(
    sources: list[torch.Tensor],
    targets: list[torch.Tensor],
    buffers: list[torch.Tensor],
    stream: torch.cuda.Stream,
) -> None:
    for at, (source, target) in enumerate(zip(sources, targets, strict=True)):
        leaving = buffers[at % 2][: len(source)].copy_(source)
        stream.synchronize()  # The other buffer is then free for the next piece.
        target.copy_(leaving, non_blocking=True)
