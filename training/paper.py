"""Training the `paper` preset: where its model starts, and the run itself."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mos_model.checkpoint import load_model
from mos_model.config import PAPER, MixtureConfig, PaperConfig
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from mos_model.paper import PaperModel
from training.data.records import DataSet
from training.loop import STATE_NAME, adamw, fit, rate_factor
from training.objectives.searching import Searching
from training.paper_options import NETWORK_OPTIONS, RECIPE_OPTIONS, given
from training.paper_recipe import Recipe, sgd, stepped_rate
from training.pretrained import start_paper

ADAMW_RATE = 1e-4
MOS = PaperConfig()
DAPS = replace(MOS, pooling="max", mixture=MixtureConfig(plain=True))


def check_scenes(data: list[DataSet]) -> None:
    for part in data:
        if not any(len(scene.boxes) for scene in part.scenes):
            raise MosError(f"{part.path} has no scenes with boxes of people, which {PAPER} trains on. Leave it out.")


def configured(network: PaperConfig, args: argparse.Namespace) -> PaperConfig:
    mixture = replace(network.mixture, **given(args, "top_k"))
    return replace(network, mixture=mixture, **given(args, *NETWORK_OPTIONS))


def new_model(network: PaperConfig, weights: Path | None = None) -> PaperModel:
    """From ImageNet's weights, or from a file of ResNet-50's."""
    model = PaperModel.of(network)
    start_paper(model, weights)
    return model


def starting_model(args: argparse.Namespace) -> PaperModel:
    if not args.model:
        return new_model(configured(DAPS if args.plain_head else MOS, args), args.weights)
    model = load_model(find_checkpoint(args.model))
    assert isinstance(model, PaperModel)
    return model.with_embedder(configured(model.network, args))


def teach(args: argparse.Namespace, data: list[DataSet], device: torch.device, end: float) -> Searching:
    """Train into `args.out`, which the caller holds."""
    quick = args.optimiser == "adamw"
    recipe = replace(Recipe(rate=ADAMW_RATE) if quick else Recipe(), **given(args, "steps", "batch", *RECIPE_OPTIONS))
    schedule, optimise = (rate_factor, adamw) if quick else (stepped_rate, sgd)
    objective = Searching(starting_model(args), data, recipe).to(device)
    if not (args.out / STATE_NAME).exists():
        objective.prepare(np.random.default_rng(args.seed), end)
    fit([objective], objective.steps, args.seed, args.out, device, schedule, end, optimise)
    return objective
