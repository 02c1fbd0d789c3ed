"""A run's state between steps, as safetensors: weights, the optimiser's moments and the step."""

import json
from collections import defaultdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.optim import Optimizer

from mos_model.checkpoint import write_tensors
from mos_model.errors import MosError


def save_state(path: Path, step: int, trained: nn.Module, optimiser: Optimizer, scaler: GradScaler) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in trained.state_dict().items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in moments.items()}
    header = {"step": str(step), "scaler": json.dumps(scaler.state_dict())}
    write_tensors(path, {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, header)


def restore_state(path: Path, trained: nn.Module, optimiser: Optimizer, scaler: GradScaler) -> int:
    """Returns the number of steps done."""
    try:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in load_file(path).items():
            owner, name = key.split("/")
            parts[owner][name] = tensor
        trained.load_state_dict(parts.pop("weights"))
        with safe_open(path, "pt") as file:
            header = file.metadata()
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise MosError(f"{path} is damaged, or the data has changed since. Train into another --out.") from error

    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    for number, moments in parts.items():
        parameter = parameters[int(number)]
        # The fused optimiser needs each moment laid out in memory as its parameter is.
        optimiser.state[parameter] = {
            name: tensor.to(parameter.device) if name == "step" else parameter.detach().clone().copy_(tensor)
            for name, tensor in moments.items()
        }
    if scaling := json.loads(header["scaler"]):
        scaler.load_state_dict(scaling)
    return int(header["step"])
