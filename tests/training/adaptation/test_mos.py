"""`--method mos`, on small models and drawn scenes."""

import json
import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from export.bundle import Bundle
from mos_model.checkpoint import load_model
from mos_model.config import MixtureConfig
from tests.small_model import saved, small_model, small_paper_model, small_snr_model
from tests.training.data.search_sets import write_cuhk_sysu, write_prw
from tests.training.figures import call, changed, write_crops
from training import adapt, loop, paper
from training.adaptation import mos_run
from training.adaptation.compact_network import _crops, rerouted
from training.adaptation.plan import LARGER_SITE, SMALLER_SITE, Plan, lengths
from training.data.recognise import read_data
from training.data.records import UNKNOWN, load
from training.losses import alignment
from training.objectives.mos import Draw, Mos, gradient_cosine

PRESETS = ("paper", "compact")
PARTS = {
    "discriminators.of_maps": "map judge",
    "discriminators": "region judges",
    "proposer": "proposer",
    "rpn": "rpn",
    "first.res5": "first res5",
    "first": "first outputs",
    "router": "router",
    "mixture": "mixture",
    "identity_norm": "direction",
    "embedding.detection": "detection vector",
    "length_norm": "length",
    "head.of_": "projection",
    "head.regressor": "second regressor",
    "trunk": "trunk",
}
"""A weight belongs to the first that its name holds."""
HEAD = {"trunk", "mixture", "router"}
REACHES = {
    "paper": {
        "anchor_class": {"trunk", "rpn"},
        "anchor_box": {"trunk", "rpn"},
        "first_class": {"trunk", "first res5", "first outputs"},
        "first_box": {"trunk", "first res5", "first outputs"},
        "second_class": HEAD | {"projection", "detection vector", "length"},
        "second_box": HEAD | {"second regressor"},
        "identity": HEAD | {"projection", "direction"},
        "instance_alignment": HEAD | {"first res5", "projection", "detection vector", "region judges"},
    },
    "compact": {
        "detection": HEAD | {"detection vector", "length"},
        "identity": HEAD | {"direction"},
        "instance_alignment": HEAD | {"detection vector", "region judges"},
    },
}
BATCH = Draw(np.array([0, 1]), np.array([0, 1]), seed=0)


def run(work, preset, out, *more, site=None):
    start = "--method", "mos", "--model", work / f"{preset}.safetensors", "--source", work / "source"
    small = "--steps", 1, "--batch", 2, "--regions", 8, "--device", "cpu"
    return call(adapt, site or work / "site", *start, *small, "--out", out, *more)


@pytest.fixture
def built(work, monkeypatch):
    """The objective that the command would train."""

    def build(preset, *more):
        made = []

        def keep(args, material, end):
            made.append(mos_run.build(args, material, material.lent, end))

        monkeypatch.setattr(mos_run, "run_mos", keep)
        assert run(work, preset, "unused", "--steps", 40, "--frozen", 0, *more) == 0
        made[0].prepare()
        return made[0].train()

    return build


def reached(objective, loss):
    named = {name: p for name, p in objective.named_parameters() if p.requires_grad}
    gradients = torch.autograd.grad(loss, list(named.values()), retain_graph=True, materialize_grads=True)
    assert all(gradient.isfinite().all() for gradient in gradients)
    return [name for name, gradient in zip(named, gradients, strict=True) if gradient.any()]


def parts_of(names):
    return {next(part for key, part in PARTS.items() if key in name) for name in names}


@pytest.mark.parametrize("preset", PRESETS)
def test_each_loss_reaches_its_own_weights_and_no_others(built, preset):
    objective, own = built(preset), dict(REACHES[preset])
    with torch.autocast("cpu", torch.bfloat16):  # the site is labelled inside this step
        losses = objective.losses(BATCH, 0.5)
    instance = own.pop("instance_alignment")
    wanted = {f"{side}_{name}": parts for side in ("source", "target") for name, parts in own.items()}
    wanted |= {"image_alignment": {"trunk", "map judge"}, "instance_alignment": instance}
    wanted |= {"consistency": instance | {"map judge"}, "contrastive": own["identity"]}
    moved = {name: reached(objective, loss) for name, loss in losses.items()}
    assert {name: parts_of(names) for name, names in moved.items()} == wanted
    for name, names in moved.items():
        norms = {n.partition(".layers.")[2][0] for n in names if ".mixture." in n and ".layers." in n}
        assert norms <= {"source": {"0"}, "target": {"1"}}.get(name.partition("_")[0], {"0", "1"}), name


@pytest.mark.parametrize("preset", PRESETS)
def test_daps_aligns_the_identity_vector_and_has_no_router_and_no_counterparts(built, preset):
    objective = built(preset, "--components", "daps")
    losses = objective.losses(BATCH, 0.5)
    assert "contrastive" not in losses
    assert parts_of(reached(objective, losses["instance_alignment"])) & {"direction", "router"} == {"direction"}


def test_each_ablation_is_a_setting(built):
    assert built("paper", "--components", "task").network.model.network.mixture == MixtureConfig(task_only=True)
    objective = built("compact", "--components", "task-domain", "--top-k", 5, "--negatives", 16)
    assert objective.network.model.config.embedder.mixture == MixtureConfig(top_k=5)
    assert (objective.plan.counterparts, objective.plan.negatives) == (False, 16)
    alone = built("paper", "--components", "none")
    assert all(name.startswith("source_") for name in alone.losses(BATCH, 0.9))
    assert alone.network.model.config.domains == ("source",)


def test_self_training_waits_for_its_epoch_takes_the_sources_scales_and_labels_once_an_epoch(built, monkeypatch):
    objective = built("paper", "--start-epoch", 8)
    norm = objective.network.model.embedder.head.embedding.identity_norm.layers
    norm[0].weight.data += 1
    early = objective.losses(BATCH, 0.39)
    assert "instance_alignment" in early
    assert not [name for name in early if name.startswith(("target", "contrastive"))]
    assert (norm[1].weight < 1 / 2).all()
    real, labelled = objective.pseudo.renew, []
    monkeypatch.setattr(objective.pseudo, "renew", lambda *a: labelled.append(int(objective.steps_taken)) or real(*a))
    for _ in range(3):
        assert "target_identity" in objective.losses(BATCH, 0.4)
    assert_close(norm[1].weight, norm[0].weight)
    assert (objective.plan.epoch_steps, labelled) == (2, [1, 3])


def test_the_default_schedule_is_that_of_daps_and_a_short_run_reaches_self_training():
    assert lengths(11206, 5704, 4, None) == lengths(5704, 11206, 4, None) == (20 * 1426, 1426)
    assert lengths(2, 80, 4, 20) == (20, 10)
    starts = [Plan(steps, 1, 4, 1, way, 0.5).start for steps, way in ((20, SMALLER_SITE), (20, LARGER_SITE))]
    assert starts == [8 / 20, 3 / 20]
    assert Plan(1, 1, 4, 1, SMALLER_SITE, 0.5).start == 0


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("case", ["unlabelled", "nobody", "nobody found", "no clusters"])
def test_scarce_labels_give_finite_losses(built, preset, case, monkeypatch, capsys):
    objective, batch = built(preset, "--scenes", 1), Draw(np.array([0]), np.array([0]), seed=0)
    (scene,) = objective.source
    if case == "unlabelled":
        objective.source = [replace(scene, people=np.full(2, UNKNOWN))]
    elif case == "nobody":
        everything = np.float32([[0, 0, 128, 64]])
        objective.source = [replace(scene, boxes=scene.boxes[:0], people=scene.people[:0], ignored=everything)]
    elif case == "nobody found":
        monkeypatch.setattr(Bundle, "find_people", lambda *_: (scene.boxes[:0], np.zeros(0)))
        objective.pseudo.thresholds = objective.pseudo.thresholds._replace(confident=2)
    else:
        monkeypatch.setattr("training.clustering.FEWEST", 99)
    losses = objective.losses(batch, 0.9)
    assert reached(objective, sum(losses.values()))
    assert all(map(math.isfinite, [*map(torch.Tensor.item, losses.values()), objective.notes()["gradient_cosine"]]))
    assert (losses["source_identity"] == 0) == (case in ("unlabelled", "nobody"))
    assert ("target_identity" in losses) == (case != "nobody found")
    assert ("lower --confident" in capsys.readouterr().err) == (case == "nobody found")
    assert case != "no clusters" or objective.notes()["clusters"] == 0
    with torch.no_grad():
        assert case == "nobody" or objective.eval().finish(np.random.default_rng(0))
    assert all(tensor.isfinite().all() for tensor in objective.network.state_dict().values())


def test_the_gradients_cosine_is_taken_over_the_shared_weights():
    shared, other = nn.Linear(2, 1), nn.Parameter(torch.ones(()))
    first, second = shared.weight[0, 0] + other, {"a": -shared.weight[0, 0] + 9 * other, "b": shared.bias[0]}
    assert gradient_cosine({"a": first}, second, shared).item() == pytest.approx(-(0.5**0.5))


@torch.no_grad()
def test_rerouting_a_trained_model_keeps_its_norms_in_step_with_its_gates(work):
    model = small_model().with_mixture(MixtureConfig(top_k=1))
    for norm in (model.embedder.embedding.identity_norm, model.embedder.embedding.detection_norm):
        nn.init.normal_(norm.layers[0].running_mean)
    plain = rerouted(model, MixtureConfig(plain=True), read_data(work / "source")[0].scenes, 0)
    crops = torch.randint(256, (3, 28, 14, 3), dtype=torch.uint8)
    assert_close(*(m.embedder(crops, 0, m.embedder.routes(0)) for m in (model, plain)), atol=1e-3, rtol=1e-3)


@pytest.fixture
def trained(work):
    """A model whose router heeds the features and whose norms fit the source's people, with their scenes and crops."""
    model, scenes = small_model(), read_data(work / "source")[0].scenes
    net = model.embedder
    crops = [crop for scene in scenes for crop in _crops(net, load(scene.source), scene.boxes)]
    crops = torch.from_numpy(np.stack(crops))
    with torch.no_grad():
        nn.init.normal_(net.mixture.router.gate.weight, std=0.5)
        for _ in range(100):
            net.train()(crops, 0, None)
    return model.eval(), scenes, crops


@torch.no_grad()
def test_a_router_that_is_cut_off_from_the_features_keeps_the_routes_that_it_had_learnt(trained):
    model, scenes, crops = trained
    summaries, router = [], model.embedder.mixture.router
    with router.register_forward_pre_hook(lambda _, inputs: summaries.append(inputs[0])):
        model.embedder(crops, 0, None)
    blind = rerouted(model, MixtureConfig(task_only=True), scenes, 0).embedder.mixture
    assert_close(blind.mean_gates[0], router(summaries[0].mean(0, keepdim=True))[:, 0])


@torch.no_grad()
@pytest.mark.parametrize("mixture", [MixtureConfig(plain=True), MixtureConfig(task_only=True), MixtureConfig(top_k=5)])
def test_no_row_of_an_ablation_starts_with_its_vectors_off_centre(trained, mixture):
    model, scenes, crops = trained

    def centres(net):
        detection, identity = net.mix(crops, 0, net.routes(0))
        return net.embedding.detection(detection, 0).mean(0), net.identity(identity, 0).mean(0)

    changed = rerouted(model, mixture, scenes, 0)
    assert_close(centres(changed.embedder), centres(model.embedder), atol=0.01, rtol=0.01)


@torch.no_grad()
def test_a_shift_of_everybodys_features_does_not_reach_the_vectors(built):
    def vectors(shift):
        objective = built("compact").eval()
        net = objective.network.embedder
        for name, bias in net.mixture.pool.named_parameters():
            bias += shift * name.endswith("bias")
        objective._label_site(0.9)
        labelled = objective.memory.vectors[objective.people + 1 :]
        objective.eval().finish(np.random.default_rng(0))
        crops = torch.randint(256, (3, 28, 14, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
        return labelled, *(net(crops, domain, net.routes(domain))[0] for domain in (0, 1))

    assert_close(vectors(1), vectors(0), atol=0.05, rtol=0)


def test_no_identity_loss_gains_by_shifting_a_whole_domain(built):
    objective = built("compact")
    losses = objective.losses(BATCH, 0.9)
    for name in ("source_identity", "target_identity", "contrastive"):
        pool = dict(objective.network.embedder.mixture.pool.named_parameters())
        found = torch.autograd.grad(losses[name], [*pool.values()], retain_graph=True, materialize_grads=True)
        shifts, scales = (
            sum(g.norm() for n, g in zip(pool, found, strict=True) if kind in n) for kind in ("bias", "weight")
        )
        assert shifts < scales / 1000, name


def test_a_small_pass_still_gives_as_many_negatives_as_were_asked(built, monkeypatch):
    objective, real, counts = built("paper", "--negatives", 20), alignment.contrastive_alignment, []
    monkeypatch.setattr(alignment, "contrastive_alignment", lambda *a: counts.append(len(a[2])) or real(*a))
    for _ in range(4):
        objective.losses(Draw(np.array([0]), np.array([0]), seed=0), 0.5)["contrastive"].backward()
    assert max(counts[:2]) <= 8
    assert counts[-2:] == [20, 20]


def test_a_pseudo_box_may_score_less_than_a_hard_case_does_by_default(built, monkeypatch):
    monkeypatch.setattr(Bundle, "find_people", lambda *_: (np.float32([[4, 8, 24, 48]]), np.float32([0.2])))
    objective = built("compact", "--confident", 0.1)
    assert "target_identity" in objective.losses(BATCH, 0.5)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_stopped_run_ends_as_an_unbroken_one_and_logs_its_diagnostics(work, preset, tmp_path, monkeypatch, capsys):
    site, longer = shutil.copytree(work / "site", tmp_path / "site"), ("--steps", 4, "--accumulate", 1)
    assert run(work, preset, tmp_path / "whole", *longer, site=site) == 0
    with monkeypatch.context() as patch:
        real = Mos.losses

        def stopping(self, batch, progress):
            if progress >= 0.5:
                raise KeyboardInterrupt
            return real(self, batch, progress)

        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(Mos, "losses", stopping)
        assert run(work, preset, tmp_path / "broken", *longer, site=site) == 130
    assert run(work, preset, tmp_path / "broken", *longer, site=site) == 0
    whole, broken = (load_model(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    assert not changed(whole, broken)
    assert whole.config.domains == ("source", "site")
    assert set(whole.activation_ranges) == {"embedder/source", "embedder/site"}

    line = json.loads((tmp_path / "whole" / loop.METRICS_NAME).read_text())
    fields = (Path(__file__).parents[3] / "docs/mos.md").read_text("utf-8").rpartition("|---|---|")[2]
    assert set(fields.split("`")[1::2]) <= set(line)
    assert line["pseudo_boxes"]
    assert 0 < abs(line["gradient_cosine"]) <= 1
    assert line["counterpart_cosine"] < 0.9999

    (site / "img1/000001.png").unlink()
    assert run(work, preset, tmp_path / "broken", *longer, site=site) == 1
    assert "the data has changed" in capsys.readouterr().err.splitlines()[-1]


@pytest.fixture(scope="module")
def opened():
    """Each file that Python opens while the list is not empty."""
    paths = []
    sys.addaudithook(lambda event, args: event == "open" and paths and paths.append(str(args[0])))
    yield paths
    paths.clear()


@pytest.mark.parametrize(
    ("write", "listing"),
    [(write_prw, {"frame_train.mat"}), (write_cuhk_sysu, {"pool.mat"}), (None, set())],
    ids=["PRW", "CUHK-SYSU", "MOT"],
)
def test_of_the_site_only_training_pictures_and_their_list_are_opened(work, write, listing, opened, tmp_path):
    site = write(tmp_path / "site") if write else work / "site"
    opened[:] = ["start"]
    assert run(work, "paper", tmp_path / "run", site=site) == 0
    names = {path.rpartition("/")[2] for path in opened if path.startswith(f"{site}/")}
    opened.clear()
    pictures = {name for name in names if name.endswith((".jpg", ".png"))}
    assert names - pictures == listing
    assert len(pictures) == (2 if write else 4)


def test_the_preset_paper_means_this_method_and_starts_from_imagenet(work, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(paper, "DAPS", small_paper_model(pooling="max", mixture=MixtureConfig(plain=True)).network)
    monkeypatch.setattr(paper, "start_paper", lambda *arguments: started.append(arguments))
    options = "--preset", "paper", "--components", "daps", "--size", 48, "--regions", 4, "--steps", 1, "--batch", 1
    assert call(adapt, work / "site", "--source", work / "source", "--out", tmp_path, *options) == 0
    assert load_model(tmp_path / "model.safetensors").network == replace(paper.DAPS, size=48)
    assert len(started) == 1


def test_mistakes_get_one_line_and_write_nothing(work, tmp_path, capsys):
    crops = write_crops(tmp_path / "crops", np.random.default_rng(0), range(2))
    for options, message in [
        (("--crops",), "whole scenes"),
        (("--size", 64), "--size is not for the preset compact"),
        (("--mined", 0.5), "is for --method mar"),
        (("--method", "mar"), "is for --method mos"),
        (("--source", crops), "no scenes with boxes"),
        (("--model", saved(small_snr_model(), tmp_path / "snr.safetensors")), "no mixture"),
    ]:
        assert run(work, "compact", tmp_path / "run", *options) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert not (tmp_path / "run").exists()
