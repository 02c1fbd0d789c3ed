"""The networks and the checkpoint format.

Importing the package, `errors`, `boxes`, `files` or `config` does not import torch.
"""

from pathlib import Path

STARTER = Path(__file__).with_name("starter.safetensors")
