"""Running a graph on ONNX Runtime."""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import numpy as np
import onnxruntime

from mos_model.command import Device
from mos_model.errors import NO_GPU, MosError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
FATAL_ONLY = 4
"""Every error is raised too."""


@cache
def cuda_present() -> bool:
    """ONNX Runtime lists CUDA even with no driver, so ask the driver."""
    if CUDA not in onnxruntime.get_available_providers():
        return False
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


class OnnxRunner:
    """Safe to call from many threads at once."""

    def __init__(self, path: Path, device: Device, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = FATAL_ONLY
        options.enable_mem_pattern = False  # sizes differ from call to call
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A graph may name files that hold its weights, which no hash covers. Nothing can be found under a plain file.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.absolute()))
        providers: list[str | tuple[str, dict[str, str]]] = [CPU]
        if device != "cpu" and cuda_present():
            onnxruntime.preload_dlls()
            providers.insert(0, (CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
        content = path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers, read_config_from_model=False)
        except Exception as error:  # its errors share no other base
            cause = " ".join(str(error).split())
            raise MosError(f"{path} cannot be run on its own ({cause}). Export the model again.") from error
        self.on_gpu = CUDA in self._session.get_providers()
        if device == "cuda" and not self.on_gpu:
            raise MosError(NO_GPU)
        self._input = self._session.get_inputs()[0].name

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: pixels})
