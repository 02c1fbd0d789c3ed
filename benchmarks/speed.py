"""Time `index.build` on a clip's frames as JPEG stills, against the papers' network on the same stills and cores."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import peaks_of
from export.cache import bundle_folder
from index import Index
from index.media.pictures import encode_jpeg, read_picture
from index.media.recordings import read_frames
from mos_model import STARTER
from mos_model.command import positive_int, run

PEER_SIZE, PEER_PROPOSALS = (900, 1500), 300


def write_stills(clip: Path, folder: Path, every: int) -> list[Path]:
    folder.mkdir()
    for frame in read_frames(clip, None):
        if frame.number % every == 0:
            (folder / f"{frame.number:06}.jpg").write_bytes(encode_jpeg(frame.pixels, 95))
    return sorted(folder.iterdir())


def time_process(module: str, *arguments: object) -> tuple[float, float]:
    """Seconds from its start to its end, and in GB the peak memory of it and of its decoders, added up."""
    started, peaks = time.perf_counter(), {}
    process = subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.returncode is None:
        peaks |= peaks_of(process.pid)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    if process.returncode:
        sys.exit(f"{module} failed.")
    return time.perf_counter() - started, sum(peaks.values()) / 1e9


def time_peer(stills: list[Path]) -> float:
    """The least seconds for a still, without start-up or decoding. Speed does not depend on weights."""
    import torch
    from torchvision.models import resnet50
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
    from torchvision.models.detection.rpn import AnchorGenerator
    from torchvision.ops import MultiScaleRoIAlign

    net = resnet50(zero_init_residual=True)
    trunk = torch.nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1, net.layer2, net.layer3)
    trunk.out_channels = 1024

    peer = FasterRCNN(
        trunk,
        min_size=PEER_SIZE[0],
        max_size=PEER_SIZE[1],
        rpn_anchor_generator=AnchorGenerator(((32, 64, 128, 256, 512),), ((0.5, 1.0, 2.0),)),
        rpn_pre_nms_top_n_test=6000,
        rpn_post_nms_top_n_test=PEER_PROPOSALS,
        box_roi_pool=MultiScaleRoIAlign(["0"], 14, 2),
        box_head=torch.nn.Sequential(net.layer4, net.avgpool, torch.nn.Flatten()),
        box_predictor=FastRCNNPredictor(2048, 2),
    ).eval()
    seconds = []
    with torch.inference_mode():
        for still in stills:
            pixels = torch.tensor(read_picture(still)).permute(2, 0, 1) / 255
            started = time.perf_counter()
            peer([pixels])
            seconds.append(time.perf_counter() - started)
    return min(seconds)


def compare(args: argparse.Namespace) -> int:
    bundle = bundle_folder(args.model)
    with tempfile.TemporaryDirectory() as scratch:
        gallery, index = Path(scratch) / "gallery", Path(scratch) / "index"
        stills = write_stills(args.clip, gallery, args.every)
        seconds, peak = time_process("index.build", gallery, "--index", index, "--model", bundle, "--device", "cpu")
        sightings = Index(index).status().sightings
        peer = time_peer(stills[: args.peer_stills])
    ours = seconds / len(stills)
    figures = {"stills": len(stills), "sightings_per_still": sightings / len(stills), "peak_gb": peak}
    figures |= {"ms_per_still": 1000 * ours, "peer_ms_per_still": 1000 * peer, "times_faster": peer / ours}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER, metavar="PATH")
    parser.add_argument("--every", type=positive_int, default=2, metavar="N", help="keep each Nth frame (2)")
    parser.add_argument("--peer-stills", type=positive_int, default=3, metavar="N", help="the peer's best of (3)")
    sys.exit(run(lambda: compare(parser.parse_args())))
