"""Identity vectors of the source's people and the site's, each through its own domain's norms and routes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from mos_model.command import Device
from mos_model.devices import torch_device
from mos_model.paper import PaperModel
from mos_model.resizing import resize
from training.analysis.stages import open_checkpoint
from training.data.records import Crop, Cutout, Scene, load
from training.data.whole_scenes import as_input, stack


@torch.inference_mode()
def domain_vectors(path: Path, device: Device, source: Sequence[Crop], site: Sequence[Crop]) -> np.ndarray:
    """(n, dimensions), the source's first. The `paper` preset embeds a person inside their scene, if there is one."""
    place = torch_device(device)
    model, vectors = open_checkpoint(path).to(place), []
    asked = [(crop, 0) for crop in source] + [(crop, model.config.domain_number(None)) for crop in site]
    size = model.config.embedder.crop_width, model.config.embedder.crop_height
    for crop, domain in tqdm(asked, unit="crop", desc="Embedding", mininterval=1, leave=False):
        routes = model.embedder.routes(domain)
        if isinstance(model, PaperModel) and isinstance(crop.source, Cutout):
            scene = Scene(crop.source.scene, np.array([crop.source.box]), np.zeros(1, int))
            pixels, _, (truth,) = stack([as_input(scene, model.network.size)], place)
            if len(truth.boxes):
                vectors.append(model.second_head(model.maps(pixels), [truth.boxes], domain, routes).vectors)
                continue
        pixels = torch.tensor(resize(load(crop.source), *size), device=place)[None]
        vectors.append(model.embedder(pixels, domain, routes)[0])
    return torch.cat(vectors).cpu().numpy()
