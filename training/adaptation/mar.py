"""`--method mar`: soft multilabels, jointly with the source."""

import argparse

from mos_model import STARTER
from mos_model.command import positive_float, say
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from training import train
from training.adaptation.preparation import claimed, domain_name, found_crops, site_of, train_on_source

RATE, MINED_SHARE = 1e-5, 0.005


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group("--method mar").add_argument
    add("--mined", type=share, default=MINED_SHARE, metavar="P", help=f"the share of pairs to mine ({MINED_SHARE})")
    return parser


def share(text: str) -> float:
    if (value := positive_float(text)) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1")
    return value


def adapt(args: argparse.Namespace, end: float) -> None:
    """`end` is a deadline on the monotonic clock."""
    site, args.rate = site_of(args), args.rate or RATE

    import numpy as np
    import torch

    from mos_model.checkpoint import load_checkpoint
    from mos_model.devices import torch_device
    from training.calibration import calibrate
    from training.compact import NEEDS
    from training.data.crop_batches import IdentityPool
    from training.data.recognise import read_training_data
    from training.data.site_crops import training_split
    from training.loop import fit
    from training.objectives.mar import SOURCE_DOMAIN, Mar, quartered_rate

    device = torch_device(args.device)
    start = None if args.preset else find_checkpoint(args.model or STARTER)
    source = IdentityPool(read_training_data(args.source))
    if len(source.people) < 2:
        raise MosError(f"--source has nothing to train on. Name a data set with {NEEDS['embedder']}.")
    lent = training_split(site) if args.site else None
    with claimed(args, site, footage=not lent) as resumed:
        crops = lent or found_crops(args, start or STARTER, resumed, end)
        model = load_checkpoint(start or train_on_source(args, end)).with_domain(domain_name(site))
        mar = Mar(model.embedder, model.config.domain_number(None), source, crops, args.rate, args.mined).to(device)
        rng = np.random.default_rng(args.seed)
        say(f"Adapting to {len(crops)} crops, beside {len(source.people)} source people, on {train.place(device)}.")
        if not resumed:
            mar.prepare(rng)
        fit([mar], args.steps or mar.full_steps(), args.seed, args.out, device, quartered_rate, end)
        with torch.no_grad():
            ranges = calibrate(model.embedder, SOURCE_DOMAIN, source, None, np.random.default_rng(args.seed))
        model.activation_ranges[model.ranges_key(SOURCE_DOMAIN)] = ranges
        train.conclude(model, {model.ranges_key(mar.domain): mar}, args.seed, args.out)
