"""State whose size changes in training, and that a resumed run must still get back."""

from typing import Any

from torch import Tensor, nn


class Resizable(nn.Module):
    """Its own buffers take the shapes of those that are loaded into it."""

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_take_shapes)


def _take_shapes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if prefix + name in state:
            setattr(module, name, buffer.new_empty(state[prefix + name].shape))
