"""One run of `--method mos`, from its options to its checkpoint."""

import argparse
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from export.eager import eager_bundle
from mos_model import STARTER
from mos_model.checkpoint import load_model
from mos_model.command import say
from mos_model.config import COMPACT, PAPER, EmbedderConfig, MixtureConfig
from mos_model.devices import torch_device
from mos_model.header import find_checkpoint
from mos_model.paper import PaperModel
from training import paper, train
from training.adaptation import compact_network
from training.adaptation.compact_network import CompactNetwork, rerouted
from training.adaptation.network import Network
from training.adaptation.paper_network import PaperNetwork
from training.adaptation.plan import LARGER_SITE, SMALLER_SITE, Direction, Plan, lengths
from training.adaptation.preparation import claimed, domain_name, site_index, site_of, train_on_source
from training.adaptation.remembering import Finds, Remembering
from training.data.recognise import read_training_data
from training.data.records import DataSet, Scene
from training.data.site_scenes import SiteScenes, indexed_scenes, lent_scenes, thinned
from training.loop import fit
from training.losses.adversarial import task_balance
from training.objectives.mos import SOURCE, TARGET, Mos
from training.objectives.searching import numbered_scenes
from training.paper_options import RECIPE_OPTIONS, given
from training.paper_recipe import Recipe, stepped_rate


@dataclass(frozen=True)
class Material:
    """What the runs of one table share."""

    site: Path
    source: list[DataSet]
    lent: SiteScenes | None
    """None for footage, whose scenes an index chooses."""
    finds: Finds = field(default_factory=dict)


def read_material(args: argparse.Namespace) -> Material:
    torch_device(args.device)  # a missing GPU is reported before the data is read
    site, source = site_of(args), read_training_data(args.source)
    paper.check_scenes(source)
    return Material(site, source, lent_scenes(site, _most_scenes(args)) if args.site else None)


def run_mos(args: argparse.Namespace, material: Material, end: float) -> None:
    device = torch_device(args.device)
    with claimed(args, material.site, footage=not material.lent or material.site.is_file()) as resumed:
        site = material.lent or indexed_scenes(site_index(args, STARTER, resumed, end), _most_scenes(args))
        objective = build(args, material, site, end).to(device)
        counts = f"{len(site.scenes)} scenes, beside {len(objective.source)} of the source"
        say(f"Adapting to {counts}, on {train.place(device)}." if TARGET in objective.domains else "Not adapting.")
        if not resumed:
            objective.prepare()
        network = objective.network
        fit([objective], objective.plan.steps, args.seed, args.out, device, stepped_rate, end, network.optimiser)
        model = network.model
        train.conclude(model, {model.ranges_key(model.config.domain_number(None)): objective}, args.seed, args.out)


def build(args: argparse.Namespace, material: Material, site: SiteScenes, end: float) -> Mos:
    """The objective, on the CPU."""
    total = sum(len(part.scenes) for part in material.source)
    source, people = numbered_scenes([_thinned(part, _most_scenes(args), total) for part in material.source])
    start = train_on_source(args, end) if args.preset == COMPACT else find_checkpoint(args.model or STARTER)
    torch.manual_seed(args.seed)
    model = _new_paper_model(args) if args.preset == PAPER else load_model(start)
    adapts = args.components != "none"
    own = 0 if adapts else model.config.domain_number(None)
    if adapts:
        model = model.with_domain(domain_name(material.site))
    domains = {SOURCE: own} | ({TARGET: model.config.domain_number(None)} if adapts else {})

    direction = SMALLER_SITE if site.total < total else LARGER_SITE
    settings = given(args, "batch", *RECIPE_OPTIONS)
    network: Network
    if isinstance(model, PaperModel):
        recipe, direction = Recipe(**settings), _direction(direction, args)
        chosen = replace(model.network, mixture=_mixture(model.network.mixture, args))
        network = PaperNetwork(model.with_embedder(paper.configured(chosen, args)), recipe)
    else:
        assert isinstance(model.config.embedder, EmbedderConfig)
        recipe, direction = replace(compact_network.RECIPE, **settings), _direction(_for_compact(direction), args)
        model = rerouted(model, _mixture(model.config.embedder.mixture, args), source, own)
        finder = Remembering(eager_bundle(start, args.device), material.finds)
        network = CompactNetwork(model, recipe, direction.thresholds, finder, own)

    plan = Plan(
        *lengths(len(source), len(site.scenes), recipe.batch, args.steps),
        batch=recipe.batch,
        parts=recipe.parts_on(torch_device(args.device)),
        direction=direction,
        balance=task_balance(total, site.total),
        counterparts=args.components == "all",
        **given(args, "negatives", "live_routes"),
    )
    return Mos(network, domains, source, people, site.scenes, plan, end)


def _most_scenes(args: argparse.Namespace) -> int | None:
    return args.scenes or (args.steps and args.steps * (args.batch or Recipe.batch))


def _thinned(part: DataSet, most: int | None, total: int) -> DataSet:
    """To its share of `most` scenes, with somebody in at least one."""
    scenes = thinned(part.scenes, most and max(most * len(part.scenes) // total, 1))
    return replace(part, scenes=scenes if _peopled(scenes) else [*scenes[1:], _peopled(part.scenes)[0]])


def _peopled(scenes: list[Scene]) -> list[Scene]:
    return [scene for scene in scenes if len(scene.boxes)]


def _mixture(own: MixtureConfig, args: argparse.Namespace) -> MixtureConfig:
    if args.components != "none":
        own = replace(own, plain=args.components == "daps", task_only=args.components == "task")
    return replace(own, **given(args, "top_k"))


def _new_paper_model(args: argparse.Namespace) -> PaperModel:
    network = paper.DAPS if args.components == "daps" else paper.MOS
    return paper.new_model(paper.configured(network, args), args.weights)


def _for_compact(direction: Direction) -> Direction:
    """It starts from a trained model, and its scores have a scale of their own."""
    scores = {"confident": compact_network.CONFIDENT, "doubtful": compact_network.DOUBTFUL}
    return replace(direction, start_epoch=0, thresholds=direction.thresholds._replace(**scores))


def _direction(own: Direction, args: argparse.Namespace) -> Direction:
    thresholds = own.thresholds._replace(**given(args, "confident", "doubtful"))
    return replace(own, thresholds=thresholds, **given(args, "start_epoch"))
