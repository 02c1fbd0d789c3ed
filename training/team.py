"""The processes that `torchrun` starts for one run. A process on its own is a team of one, at no cost.

`DistributedDataParallel` does not fit: routes leave other weights unused in each process, a step may take several
backward passes, and the forward pass itself changes memories and a classifier's rows.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from mos_model.errors import MosError
from training.losses.classifier import Classifier
from training.runs import hold, under_torchrun

Value = TypeVar("Value")


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def leads() -> bool:
    """The leader alone writes and speaks."""
    return rank() == 0


def on_this_machine() -> int:
    return int(os.environ["LOCAL_WORLD_SIZE"]) if under_torchrun() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """On CUDA, each process takes a GPU of its own."""
    if not under_torchrun() or size() > 1:
        yield
        return
    if device.type == "cuda":
        if on_this_machine() > (gpus := torch.cuda.device_count()):
            raise MosError(f"Each process needs a GPU, and there are {gpus}. Give torchrun --nproc-per-node {gpus}.")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def claim(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """The leader holds the folder, and the others wait until it does."""
    with hold(folder, settings) if leads() else nullcontext():
        if any(theirs != settings for theirs in gather(settings)):
            raise MosError("The processes were given different options. Use one command, and the same paths, in all.")
        yield


def gather(value: Value) -> list[Value]:
    """Every process's, by rank."""
    values = [value] * size()
    if size() > 1:
        with _exchanging():
            dist.all_gather_object(values, value)
    return values


@torch.no_grad()
def start_alike(trained: nn.Module) -> None:
    """All take the leader's weights and buffers."""
    for tensor in trained.state_dict().values() if size() > 1 else ():
        with _exchanging():
            dist.broadcast(dense := tensor.contiguous(), 0)
        tensor.copy_(dense)


@contextmanager
def averaging(trained: nn.Module) -> Iterator[None]:
    """Around a step's passes. After it, every process has the same gradients and the same state."""
    if size() == 1:
        yield
        return
    before = [tensor.detach().clone() for tensor in _changed_by_forward(trained)]
    yield
    with torch.no_grad():
        _average_gradients([parameter for parameter in trained.parameters() if parameter.requires_grad])
        _merge_changes(_changed_by_forward(trained), before)


def _changed_by_forward(trained: nn.Module) -> list[Tensor]:
    """Running statistics, mean gates, memories, and the rows that a classifier gives to people whom it first meets."""
    imprinted = [module.weight for module in trained.modules() if isinstance(module, Classifier)]
    return [*(buffer for buffer in trained.buffers() if buffer.is_floating_point()), *imprinted]


def _average_gradients(parameters: list[nn.Parameter]) -> None:
    """A weight that no process used keeps no gradient, so the optimiser leaves it alone."""
    used = parameters[0].new_tensor([p.grad is not None for p in parameters])
    users, *sums = _summed([used, *(torch.zeros_like(p) if p.grad is None else p.grad for p in parameters)])
    for parameter, count, total in zip(parameters, users.tolist(), sums, strict=True):
        # The fused optimiser needs each gradient laid out in memory as its parameter is.
        parameter.grad = torch.empty_like(parameter).copy_(total).div_(size()) if count else None


def _merge_changes(tensors: list[Tensor], before: list[Tensor]) -> None:
    """Each number moves by the mean of its changes, over the processes that changed it."""
    if tensors:
        changes = [tensor - old for tensor, old in zip(tensors, before, strict=True)]
        sums = _summed([*changes, *((change != 0).to(change) for change in changes)])
        for tensor, old, total, count in zip(tensors, before, sums[: len(tensors)], sums[len(tensors) :], strict=True):
            tensor.copy_(old + total / count.clamp(min=1))


def _summed(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Over the team, in one exchange."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    with _exchanging():
        dist.all_reduce(flat)
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


@contextmanager
def _exchanging() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # Gloo has no narrower one
        raise MosError("Another process of this run has stopped. The same command carries on.") from error
