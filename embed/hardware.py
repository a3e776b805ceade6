"""Naming the machine, so that costs from different hardware are never compared."""

import gc
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import joblib

from evalstore.errors import EvalstoreError

CORES = "EVALSTORE_CORES"


def check_device(device: str | None) -> str | None:
    """The device in its full form. None leaves the choice to each runtime."""
    if device in (None, "auto"):
        return None
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", str(device)):
        raise EvalstoreError(f"There is no device {device!r}. Use cpu, cuda, cuda:N or mps.")
    return "cuda:0" if device == "cuda" else device


def cores() -> int:
    """The cores that this process may use, which a scheduler or a container may have cut down."""
    allowed: int = joblib.cpu_count()
    wanted = os.environ.get(CORES) or str(allowed)
    if not wanted.isdecimal() or int(wanted) < 1:
        raise EvalstoreError(f"{CORES} is {wanted!r}. Set it to 1 or more, or unset it.")
    return min(allowed, int(wanted))


def cpu_name() -> str:
    if sys.platform == "darwin":
        name = _output_of("sysctl", "-n", "machdep.cpu.brand_string")
    else:
        name = _proc_field("cpuinfo", "model name") or platform.processor()
    return f"{name or platform.machine()}, {cores()} {'core' if cores() == 1 else 'cores'}"


def hardware_name(device: str) -> str:
    """For runtimes that cannot name their device themselves."""
    if device.startswith("cuda"):
        return " or ".join(sorted(set(_nvidia_gpus()))) or "an unnamed CUDA GPU"
    return cpu_name() if device == "cpu" else f"the GPU of {cpu_name()}"


def gpus() -> list[str]:
    """The machine's GPUs as devices, whether or not a runtime can use them."""
    if sys.platform == "darwin":
        return ["mps"] if platform.machine() == "arm64" else []
    count = len(_nvidia_gpus())
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        count = min(count, len(visible.split(","))) if visible not in ("", "-1") else 0
    return [f"cuda:{index}" for index in range(count)]


def _nvidia_gpus() -> list[str]:
    return _output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()


def release_memory() -> None:
    """Give back what the models that were let go still hold."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def peak_host_bytes() -> int | None:
    """This process's peak resident memory."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Not getrusage: on Linux a child inherits its parent's peak.
    peak = _proc_field("self/status", "VmHWM")
    return int(peak.split()[0]) * 1024 if peak else None


def others_cpu_s() -> float:
    """A clock of the time that other programs use on this process's cores. Linux alone has it."""
    if sys.platform != "linux":
        return 0.0
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(count) for row in rows if row[0] in ours for count in row[1:4])
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def _proc_field(file: str, key: str) -> str:
    try:
        match = re.search(rf"(?m)^{key}\s*:\s*(.+)$", Path("/proc", file).read_text())
    except OSError:
        return ""
    return match[1].strip() if match else ""


def _output_of(*command: str) -> str:
    try:
        return subprocess.check_output(command, text=True, timeout=10).strip()
    except (OSError, subprocess.SubprocessError):
        return ""
