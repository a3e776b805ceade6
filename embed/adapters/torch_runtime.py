"""Running a torch network: the device, the precision and the threads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from threading import Lock, Thread, get_ident
from typing import Any

import numpy as np
import torch

from evalstore.embed.adapters.exporting import Stages, export
from evalstore.embed.encoder import RATE, Encoder, Floats, Portable
from evalstore.embed.hardware import cores, gpus, hardware_name
from evalstore.embed.spec import Spec

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Without one of these, torch emulates the type and is many times slower than in fp32.
_CPU_FEATURES = {
    "bf16": ("avx512_bf16", "amx_bf16", "bf16"),
    "fp16": ("avx512_fp16", "amx_fp16", "fp16_arith"),
}
_SETTING_THREADS, _SETTING_CUDA = Lock(), Lock()
# One entry for each call that is inside exact_on_cuda.
_exact_calls: list[ExitStack] = []


@dataclass(frozen=True)
class Placement:
    """A device that exists, with a precision that it has."""

    device: torch.device
    precision: str
    why_no_gpu: str | None = None

    @classmethod
    def choose(cls, spec: Spec, wanted: str | None) -> "Placement":
        usable = [f"cuda:{index}" for index in range(_cuda_count())]
        usable += ["mps"] * torch.mps.is_available()
        if not wanted and usable == ["mps"] and spec.precision == "bf16":
            placement = cls(torch.device("cpu"), "bf16", "torch has no bf16 arithmetic on mps.")
        elif (name := wanted or [*usable, "cpu"][0]) in usable or wanted == "cpu":
            placement = cls(torch.device(name), spec.precision)
        elif wanted and (usable or wanted not in gpus()):
            raise spec.error(
                f"torch {torch.__version__} finds no device {wanted} here. "
                "Pass --device cpu, or install a build of torch for your GPU."
            )
        else:
            placement = cls(torch.device("cpu"), spec.precision, _why_unusable())
        if spec.precision != "fp32" and not has_precision(placement.device, spec.precision):
            raise spec.error(
                f"{placement.hardware} has no {spec.precision} arithmetic. Use --precision fp32."
            )
        return placement

    @property
    def on_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def hardware(self) -> str:
        if self.on_cuda:
            return torch.cuda.get_device_name(self.device)
        return hardware_name(self.device.type)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        """Send an array to the device, through pinned memory where that is quicker."""
        tensor = torch.from_numpy(np.ascontiguousarray(values))
        return (tensor.pin_memory() if self.on_cuda else tensor).to(
            self.device, non_blocking=self.on_cuda
        )

    @contextmanager
    def computing(self) -> Iterator[None]:
        """In this precision, whatever the caller has set."""
        reduced = self.precision != "fp32"
        with (
            # Pinned memory and autocast go by the current GPU, which may be another.
            torch.cuda.device(self.device) if self.on_cuda else nullcontext(),
            exact_on_cuda() if self.on_cuda else nullcontext(),
            torch.autocast(self.device.type, _DTYPES[self.precision], enabled=reduced),
        ):
            yield

    def encoder(
        self,
        network: torch.nn.Module,
        forward: Callable[[Floats], torch.Tensor],
        *,
        frontend: Mapping[str, object],
        files: Sequence[Path],
        revision: str | None,
        rate: int = RATE,
        stages: Stages | None = None,
    ) -> Encoder:
        """Put a network on the device in eval mode. ``forward`` runs it on a batch of audio.

        ``stages`` gives ``forward`` in two parts, where it can be exported.
        """
        network.to(self.device).eval()
        on_cpu, n_cores = self.device.type == "cpu", cores()

        def run(windows: Floats, placement: Placement = self) -> Any:
            with torch.inference_mode(), placement.computing():
                return forward(windows).float().cpu().numpy()

        def embed(windows: Floats, placement: Placement = self) -> Any:
            with _at_most_threads(n_cores):
                return run(windows, placement)

        def on_one_core(windows: Floats) -> Any:
            _keep_to_one_thread()
            return run(windows)

        def on_own_stream(windows: Floats) -> Any:
            _keep_to_one_thread()
            with torch.cuda.stream(_stream(self.device, get_ident())):
                return run(windows)

        def peak_gpu_bytes() -> int:
            return torch.cuda.max_memory_reserved(self.device)

        in_fp32 = partial(embed, placement=Placement(self.device, "fp32"))
        return Encoder(
            embed=embed,
            frontend=frontend,
            runtime="torch",
            hardware=self.hardware,
            device=str(self.device),
            rate=rate,
            files=files,
            revision=revision,
            n_parameters=sum(weight.numel() for weight in network.parameters()),
            peak_gpu_bytes=peak_gpu_bytes if self.on_cuda else None,
            # MPS is not safe in threads.
            on_one_core={"cpu": on_one_core, "cuda": on_own_stream}.get(self.device.type),
            why_no_gpu=self.why_no_gpu,
            portable=_portable(stages, in_fp32) if stages and on_cpu else None,
        )


@cache
def _stream(device: torch.device, thread: int) -> Any:
    """It need not wait for the weights: a model's first batch runs to its end before any worker."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _cuda_count() -> int:
    """The count alone may come from the driver's tools, and not show that CUDA can start."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _why_unusable() -> str | None:
    if not (present := gpus()):
        return None
    unused = f"The GPU is unused, as torch {torch.__version__}"
    if present == ["mps"]:
        return f"{unused} has no MPS on this version of macOS."
    if not torch.version.cuda:
        return f"{unused} was built without CUDA. Install a build for your GPU."
    return (
        f"{unused} cannot start CUDA {torch.version.cuda}. "
        "Update the driver, or install a build of torch that suits it."
    )


@contextmanager
def exact_on_cuda() -> Iterator[None]:
    """The switches belong to the process, so the first thread in sets them and the last resets."""
    with _SETTING_CUDA:
        switches = _exact_calls[0] if _exact_calls else ExitStack()
        if not _exact_calls:
            switches.enter_context(_exact_switches())
        _exact_calls.append(switches)
    try:
        yield
    finally:
        with _SETTING_CUDA:
            _exact_calls.pop()
            if not _exact_calls:
                switches.close()


@contextmanager
def _exact_switches() -> Iterator[None]:
    """Keep fp32 from being rounded to TF32's 10 bits, and cuDNN from picking kernels by timing.

    cuDNN rounds by default, and matrix products do once SpeechBrain is imported. torch has old and
    new switches for this: the old set both kinds, and only the new can always be read.
    """
    matmul: Any = torch.backends.cuda.matmul
    cudnn: Any = torch.backends.cudnn
    rounding = matmul.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"
    choosing = cudnn.benchmark, cudnn.deterministic
    matmul.allow_tf32 = cudnn.allow_tf32 = False
    cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
    cudnn.benchmark, cudnn.deterministic = False, True
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = rounding
        cudnn.benchmark, cudnn.deterministic = choosing


@contextmanager
def _at_most_threads(count: int) -> Iterator[None]:
    """torch counts the machine's cores, whatever a container or the user allows."""
    if (usual := torch.get_num_threads()) <= count:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _keep_to_one_thread() -> None:
    """The count belongs to the calling thread, but torch also makes it that of all later ones."""
    with _SETTING_THREADS:
        if (usual := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            restorer = Thread(target=torch.set_num_threads, args=(usual,))
            restorer.start()
            restorer.join()


def _portable(stages: Stages, in_fp32: Callable[[Floats], Floats]) -> Portable:
    def features(windows: Floats) -> Floats:
        _keep_to_one_thread()
        with torch.inference_mode():
            return stages.features(torch.from_numpy(windows)).contiguous().numpy()

    return Portable(features, partial(export, stages), in_fp32)


def has_precision(device: torch.device, precision: str) -> bool:
    """Whether the hardware itself computes in bf16 or fp16."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= ((8, 0) if precision == "bf16" else (6,))
    if device.type == "cpu":
        return any(torch.cpu.get_capabilities().get(name) for name in _CPU_FEATURES[precision])
    return precision == "fp16"
