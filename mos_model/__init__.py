"""The networks and the checkpoint format.

The modules that a search needs, such as `header`, `boxes` and `errors`, do not import torch.
"""

from pathlib import Path

STARTER = Path(__file__).with_name("starter.safetensors")
