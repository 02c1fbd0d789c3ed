"""The runs of a table of ablations: each is trained and scored once, however often it is asked for."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from mos_model import STARTER
from mos_model.command import say
from mos_model.config import COMPACT, ConvConfig, PaperConfig
from mos_model.errors import MosError
from mos_model.files import replacing
from mos_model.header import find_checkpoint, fingerprint, read_config
from training import train
from training.adaptation.mos_run import read_material, run_mos
from training.adaptation.remembering import Remembering
from training.data.recognise import read_data
from training.data.searches import scene_test
from training.data.site_scenes import thinned
from training.evaluate import open_model
from training.runs import claim
from training.scoring import score_protocols

SCORES_NAME, START_NAME, ORIGIN_NAME = "scores.json", "start", "starting-model.txt"


class Trials:
    def __init__(self, args: argparse.Namespace, test_scenes: int | None) -> None:
        """`args` are the options that all runs share. Both sides' data is checked here, before any training."""
        data, *others = read_data(args.site)
        if others or not (data.scenes or data.test):
            raise MosError(f"{args.site} is not one data set of scenes. Name one, or a labelled clip.")
        if test_scenes and data.test:
            raise MosError(f"{args.site} has its own test protocol. Leave out --test-scenes.")
        self.test = scene_test(data)
        if test_scenes:
            self.test = scene_test(replace(data, scenes=thinned(self.test.scenes, test_scenes)))
        self.args, self.material = args, read_material(args)
        self.start = find_checkpoint(args.model or STARTER)
        network = PaperConfig() if args.preset else read_config(self.start).embedder
        assert not isinstance(network, ConvConfig)
        self.top_k = network.mixture.top_k
        """Of a run that does not set it."""
        self._keep_to(args.preset or fingerprint(self.start))

    def of_start(self) -> dict[str, float]:
        args, model = self.args, self.start
        settings = {"model": fingerprint(model), "site": str(args.site.resolve()), "live-routes": args.live_routes}
        with claim(args.out / START_NAME, settings):
            return self._scores(model, args.out / START_NAME, settings)

    def of_run(self, changed: dict[str, Any], seed: int) -> dict[str, float]:
        """`changed` are the options that differ from the whole method's, and they name the run's folder."""
        row = "-".join(f"{name}-{value}" for name, value in changed.items()).replace("_", "-") or "all"
        folder = self.args.out / row / f"seed-{seed}"
        args = argparse.Namespace(**vars(self.args) | changed | {"seed": seed, "out": folder})
        if _stored(folder).get("settings") != (settings := train.settings_of(args)):
            say(f"Running {folder}.")
            run_mos(args, self.material, train.deadline(args.minutes))
        scores = self._scores(folder, folder, settings)
        say(f"{folder}: mAP {100 * scores.get('mAP', 0):.1f}.")
        return scores

    def _keep_to(self, origin: str) -> None:
        """The starter, or the file that --model names, may have been replaced since the table's first runs."""
        out = self.args.out
        record = out / ORIGIN_NAME
        if any(out.glob("*/seed-*/*.safetensors")) and record.exists() and record.read_bytes() != origin.encode():
            raise MosError(f"{out} holds runs that began from another model. Name another --out.")
        out.mkdir(parents=True, exist_ok=True)
        with replacing(record) as partial:
            partial.write_text(origin)

    def _scores(self, model: Path, folder: Path, settings: dict[str, Any]) -> dict[str, float]:
        """By the set's standard protocol."""
        stored, test = _stored(folder), self.test
        if stored.get("settings") == settings and stored["scores"]["scenes"] == len(test.scenes):
            return stored["scores"]
        bundle = open_model(model, self.args.device, self.args.live_routes)
        if bundle.manifest.preset == COMPACT:
            bundle = Remembering(bundle, self.material.finds)
        _, scores = next(score_protocols(bundle, test, test.protocols[:1]))
        with replacing(folder / SCORES_NAME) as partial:
            partial.write_text(json.dumps({"settings": settings, "scores": scores}))
        return scores


def _stored(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / SCORES_NAME).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
