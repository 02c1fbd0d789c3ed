"""What `index.build` is timed against. Speed does not depend on weights, so none of these is trained."""

import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from export.onnx_runner import OnnxRunner
from index.media.pictures import read_picture
from mos_model import boxes
from mos_model.command import say
from mos_model.osnet import osnet

PEER_SIZE, PEER_PROPOSALS = (900, 1500), 300
YOLO_SIZE, CROP_SIZE = (640, 384), (128, 256)
OSNET_SCALES, PRECISIONS = (1.0, 0.25), ("fp32", "int8")
WRITE_YOLO = (
    f"from ultralytics import YOLO; YOLO('yolo11n.yaml').export(format='onnx', imgsz={YOLO_SIZE[::-1]}, simplify=False)"
)

Scene = tuple[np.ndarray, np.ndarray]
"""Pixels, and the boxes of its people."""


def time_papers_network(stills: list[Path]) -> float:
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


def time_pipelines(scenes: list[Scene], work: Path) -> dict[str, float]:
    """YOLO11n with each OSNet, on ONNX Runtime: mean seconds for a scene, without decoding or suppression."""
    yolo, osnets = _yolo(work), {scale: _osnet(work, scale) for scale in OSNET_SCALES}
    wholes = [[pixels] for pixels, _ in scenes]
    people = [[boxes.cut(pixels, box) for box in found] for pixels, found in scenes]
    finding = {kind: _time_graph(yolo, kind, wholes, YOLO_SIZE) for kind in PRECISIONS}
    return {
        f"YOLO11n + OSNet x{scale}, {kind}": finding[kind] + _time_graph(osnets[scale], kind, people, CROP_SIZE)
        for scale, kind in product(OSNET_SCALES, PRECISIONS)
    }


def _blob(pictures: list[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    return cv2.dnn.blobFromImages(pictures, 1 / 255, size)


def _time_graph(path: Path, precision: str, batches: list[list[np.ndarray]], size: tuple[int, int]) -> float:
    example = _blob(next(filter(None, batches)), size)
    runner = OnnxRunner(_in_int8(path, example) if precision == "int8" else path, "cpu", threads=0)
    runner(example)
    started = time.perf_counter()
    for batch in filter(None, batches):
        runner(_blob(batch, size))
    return (time.perf_counter() - started) / len(batches)


def _yolo(work: Path) -> Path:
    """Ultralytics gets an environment of its own, and is told that it is offline."""
    path, python = work / "yolo11n.onnx", work / "venv/bin/python"
    if not path.exists():
        say("Installing Ultralytics, to write YOLO11n's graph. This happens once.")
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
        packages = "ultralytics-opencv-headless", "onnx", "onnxscript"
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *packages], check=True)
        settings = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(work)}
        subprocess.run([python, "-c", WRITE_YOLO], cwd=work, env=settings, stdout=sys.stderr, check=True)
    return path


def _osnet(work: Path, scale: float) -> Path:
    path, net = work / f"osnet-{scale}.onnx", osnet(nn.BatchNorm2d, scale)
    body = [part for pair in zip(net.stages, net.transitions, strict=True) for part in pair]
    whole = nn.Sequential(net.stem, *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), net.head).eval()
    example, free = torch.zeros(2, 3, *CROP_SIZE[::-1]), {"images": {0: "batch"}}
    torch.onnx.export(whole, (example,), path, input_names=["images"], dynamic_axes=free, dynamo=False)
    return path


def _in_int8(path: Path, example: np.ndarray) -> Path:
    """By ONNX Runtime's static quantisation."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

    class Examples(CalibrationDataReader):
        feeds: Iterator[dict[str, np.ndarray]] = iter([{"images": example}])

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    quant_pre_process(path, plain := path.with_stem("plain"), skip_symbolic_shape=True)
    quantize_static(plain, out := path.with_suffix(".int8"), Examples(), activation_type=QuantType.QUInt8)
    return out
