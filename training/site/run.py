"""One adaptation to a site: sample it, train, judge, and report."""

import json
import logging
import shutil
import time
from contextlib import ExitStack
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
import torch

from index.store import DEFAULT_INDEX
from mos_model import STARTER
from mos_model.checkpoint import load_checkpoint, save_checkpoint
from mos_model.command import Device
from mos_model.compact import CompactModel
from mos_model.config import COMPACT
from mos_model.devices import torch_device
from mos_model.embedder import Embedder
from mos_model.errors import MosError
from mos_model.files import replacing
from mos_model.header import CHECKPOINT_NAME, find_checkpoint, fingerprint, read_config
from mos_model.strangers import StrangerTail
from training.adaptation.preparation import domain_name
from training.data.site_crops import FEWEST_CROPS
from training.loop import STATE_NAME, fit
from training.objectives.self_training import RANGE_CROPS, SelfTraining
from training.runs import claim
from training.site import gate, report
from training.site.detection import fit_detection, judges_people, wanted_margins
from training.site.finding import Origin, index_of
from training.site.gate import Outputs, Verdict
from training.site.people import units_of
from training.site.projection import fit_normalisation, fit_projection
from training.site.recipe import DEFAULT_MINUTES, Recipe
from training.site.sample import Crops, Sample
from training.site.survey import Mixtures, Survey, look_at, outputs_of
from training.train import deadline, place

SAMPLE_NAME, SURVEY_NAME = "sample.safetensors", "survey.safetensors"
REPORT_NAME, VERDICT_NAME, REJECTED_NAME = "report.html", "verdict.json", "rejected.safetensors"
WORKING_COPIES = SAMPLE_NAME, SURVEY_NAME, STATE_NAME
"""They hold the site's people, as the report does, and go when the run ends."""
SURVEY_SHARE = 0.2
"""Of the time that is left."""
MOST_SETTLING_CROPS = 5000
CAUTION, WRITING_S, WRITING_CROPS = 1.25, 4.0, 100
"""What follows training is given that many times its looks' time, and this much more, in seconds and in crops."""

log = logging.getLogger(__name__)


def adapt_to_site(
    site: Path,
    out: Path,
    *,
    model: Path = STARTER,
    minutes: float = DEFAULT_MINUTES,
    crops: bool = False,
    index: Path = DEFAULT_INDEX,
    seed: int = 0,
    device: Device = "auto",
    recipe: Recipe = Recipe(),  # noqa: B008 (it is frozen)
) -> Verdict:
    """`out` gets the better of the new model and the old, and a report. A call that was stopped resumes."""
    end, start, where = deadline(minutes), find_checkpoint(model), torch_device(device)
    if (preset := read_config(start).preset) != COMPACT:
        raise MosError(f"{model} is of the preset {preset}, and only {COMPACT} adapts without a source. Add --source.")
    origin = Origin.of(site, index, crops, out)
    settings = {"site": str(site.resolve()), "model": fingerprint(start), "crops": crops, "seed": seed}
    with claim(out, settings | asdict(recipe)), ExitStack() as stack:
        if not origin.lent:
            _heed_erasures(origin, out, stack)
        if (earlier := _earlier_verdict(out)) and earlier.accepted:
            log.info("This run has ended already. To adapt again, name another --out.")
            _remove(out, *WORKING_COPIES)
            return earlier
        if not (out / SAMPLE_NAME).exists():
            _remove(out, VERDICT_NAME, *WORKING_COPIES)

        store = index_of(site, index)
        if uncompared := bool(store and store.meta()["fingerprint"] != settings["model"]):
            log.info(report.UNCOMPARED)

        torch.manual_seed(seed)
        adapted, rng = load_checkpoint(start).with_domain(domain_name(site)), np.random.default_rng(seed)
        embedder, domain = adapted.embedder.to(where), adapted.config.domain_number(None)
        assert isinstance(embedder, Embedder)
        sample = Sample.load(out / SAMPLE_NAME) if (out / SAMPLE_NAME).exists() else Sample()
        if not (out / SURVEY_NAME).exists():
            origin.fill(sample, start, device, end, lambda: sample.save(out / SAMPLE_NAME))
            _survey(embedder, domain, sample, origin, out, end, rng).save(out / SURVEY_NAME)
        survey = Survey.load(out / SURVEY_NAME)
        seen = sample.crops()[: len(survey.held)]

        old_routes, old_tail = embedder.routes(domain), StrangerTail(*embedder.stranger_tail[domain].tolist())
        objective = _train(adapted, embedder, seen, survey, recipe, seed, out, end)
        rows, new = _settle(objective, seen, survey, end, seed)
        judged, known = seen[rows], survey[rows]
        old = Outputs(known.vectors, known.margins, old_tail)
        verdict, searches = gate.compare(old, new, judged, known.people >= 0, known.held)

        _keep(adapted, start, verdict.accepted, out)
        command = report.next_command(verdict, site, out, index if store else None, origin.crops, model, minutes)
        routes = old_routes, embedder.routes(domain)
        cameras = report.camera_counts(sample.camera_names(), seen, survey)
        page = report.page(domain_name(site), verdict, searches, judged, cameras, routes, command, uncompared)
        for name, text in ((REPORT_NAME, page), (VERDICT_NAME, json.dumps(verdict.to_dict()))):
            with replacing(out / name) as partial:
                partial.write_text(text, "utf-8")
        _remove(out, *WORKING_COPIES)
    return verdict


def _heed_erasures(origin: Origin, out: Path, stack: ExitStack) -> None:
    """What has expired goes first, and with it any copies that this run would resume from."""
    from index.adaptations import adapting
    from index.expiry import sweep
    from index.site import Site

    if store := index_of(origin.site, origin.index):
        sweep(store, Site.load(store.folder))
    stack.enter_context(adapting(origin.site, out, (*WORKING_COPIES, REPORT_NAME)))


def _earlier_verdict(out: Path) -> Verdict | None:
    """It stands without the report, which every erasure removes."""
    if not all((out / name).exists() for name in (CHECKPOINT_NAME, VERDICT_NAME)):
        return None
    try:
        return Verdict.from_dict(json.loads((out / VERDICT_NAME).read_bytes()))
    except (ValueError, KeyError, TypeError) as error:
        raise MosError(f"{out / VERDICT_NAME} is damaged. Name another --out.") from error


def _remove(out: Path, *names: str) -> None:
    for name in names:
        (out / name).unlink(missing_ok=True)


def _survey(
    embedder: Embedder, domain: int, sample: Sample, origin: Origin, out: Path, end: float, rng: np.random.Generator
) -> Survey:
    now, people = time.monotonic(), 0
    if sample.seen:
        survey = Survey.of(embedder, domain, sample.crops(), now + SURVEY_SHARE * (end - now), rng)
        if (people := int((survey.people >= 0).sum())) >= FEWEST_CROPS:
            return survey
    _remove(out, SAMPLE_NAME)
    advice = "Add pictures" if origin.crops else "Add footage or --minutes, or --crops if each picture is a person"
    raise MosError(f"{'Too few people were' if people else 'Nobody was'} found in {origin.site}. {advice}.")


def _train(
    model: CompactModel, net: Embedder, seen: Crops, survey: Survey, recipe: Recipe, seed: int, out: Path, end: float
) -> SelfTraining:
    trained, domain, device = ~survey.held, model.config.domain_number(None), net.axes.device
    objective = SelfTraining(net, domain, seen[trained], survey[trained], recipe)
    log.info(
        "Adapting to %d crops of about %d people, on %s. Another %d crops are kept to judge by.",
        *(trained.sum(), objective.count, place(device), survey.held.sum()),
    )
    looks = survey.held.sum() + min(trained.sum(), MOST_SETTLING_CROPS) + RANGE_CROPS
    if recipe.training:
        fit([objective], objective.full_steps(), seed, out, device, deadline=end - _time_for(looks, survey))
    with torch.no_grad():
        model.activation_ranges[model.ranges_key(domain)] = objective.finish(np.random.default_rng(seed))
    return objective


def _time_for(looks: int, survey: Survey) -> float:
    """In seconds: to embed so many crops, and then to judge and write."""
    return WRITING_S + CAUTION * (looks + WRITING_CROPS) * survey.seconds_per_crop.item()


def _settle(objective: SelfTraining, seen: Crops, survey: Survey, end: float, seed: int) -> tuple[np.ndarray, Outputs]:
    """Fit what is per domain to the trained weights. Returns the rows that there was time for, and their outputs."""
    net, domain, recipe = objective.embedder, objective.domain, objective.recipe
    held, trained = np.flatnonzero(survey.held), np.flatnonzero(~survey.held)
    units = units_of(survey.people[trained], seen[trained])
    lots = np.random.default_rng(seed).random(len(units))[units]
    trained = trained[np.argsort(lots, kind="stable")][:MOST_SETTLING_CROPS]  # person by person
    mixtures = look_at(net, domain, seen[trained], end - _time_for(len(held), survey))
    trained = trained[: len(mixtures.identity)]

    if (persons := survey.people[trained] >= 0).sum() > 1:
        pooled, crops = mixtures.identity[torch.from_numpy(persons)], seen[trained[persons]]
        if recipe.own_normalisation:
            fit_normalisation(net, domain, pooled, objective.share)
        if recipe.projection:
            people = objective.grouped(net.identity(pooled, domain).detach(), crops)
            fit_projection(net, domain, pooled, people, crops.cameras, objective.share)
    if recipe.detection and judges_people(net, domain):
        wanted = wanted_margins(survey.margins, seen.moving, survey.fixtures)
        fit_detection(net, domain, mixtures.detection, wanted[trained])

    parts = zip(mixtures, look_at(net, domain, seen[held]), strict=True)
    vectors, margins = outputs_of(net, domain, Mixtures(*map(torch.cat, parts)))
    people, fresh = survey.people[held], vectors[len(trained) :]
    strangers = np.triu((people[:, None] != people) & (np.minimum(people[:, None], people) >= 0))
    tail = StrangerTail(*net.stranger_tail[domain].tolist()).on_site((fresh @ fresh.T)[strangers])
    net.stranger_tail[domain] = torch.tensor(astuple(tail))
    return np.concatenate([trained, held]), Outputs(vectors, margins, tail)


def _keep(adapted: CompactModel, start: Path, accepted: bool, out: Path) -> None:
    """The old checkpoint is copied as it is, so that it keeps its fingerprint."""
    save_checkpoint(adapted, out / (CHECKPOINT_NAME if accepted else REJECTED_NAME))
    if accepted:
        _remove(out, REJECTED_NAME)
    else:
        with replacing(out / CHECKPOINT_NAME) as partial:
            shutil.copyfile(start, partial)
