"""Spreading a job's decoding and inference over a Ray cluster. Only the caller writes the store."""

import logging
import os
import socket
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from evalstore.embed import cluster_worker
from evalstore.embed.batching import Batcher
from evalstore.embed.cluster_worker import Order
from evalstore.embed.decoding import Degraders, StaleAudio, Window, in_parts
from evalstore.embed.feeding import audio_s_for
from evalstore.embed.hardware import CORES
from evalstore.errors import EvalstoreError, summary
from evalstore.packages import Needs

# Seconds of audio in a task: a few seconds of work, which is all that a killed worker loses.
_TASK_S = {"CPU": 120.0, "GPU": 2400.0}
_TASKS_PER_WORKER = 3
_RETRIES = 3
_CONNECTING_S = 10.0
_NEEDS = Needs({"ray": "ray"}, "ray")
_AGAIN = "What was embedded is saved; mend the cause and run the same command again."


@dataclass(frozen=True)
class Cluster:
    """A connection, and the kind of ``resource`` of which each task takes one."""

    ray: Any
    resource: str

    @property
    def n_workers(self) -> int:
        return max(1, int(self.ray.cluster_resources().get(self.resource, 0)))

    def feed(
        self,
        batchers: Mapping[str, Batcher],
        windows: Sequence[Window],
        batch_size: int | None,
        degraders: Degraders,
    ) -> Iterator[None]:
        """Hand the batchers each task's results, and yield. ``windows`` are sorted by file."""
        models = [batcher.model for batcher in batchers.values()]
        order = Order(
            uuid.uuid4().hex,
            [(model.pinned, model.fingerprint, model.check_vector.tolist()) for model in models],
            "cpu" if self.resource == "CPU" else None,
            batch_size,
            degraders,
            {name: audio_s_for(name, windows) / self.n_workers for name in batchers},
        )
        # By default a task with a GPU gets a new process, which would load the models again.
        options: dict[str, Any] = {"max_calls": 0, "max_retries": _RETRIES}
        if self.resource == "CPU":
            options["runtime_env"] = {"env_vars": {CORES: "1"}}
        else:
            options["num_gpus"] = 1
        work = self.ray.remote(**options)(cluster_worker.work)
        even_s = sum(w.seconds for w in windows) / (_TASKS_PER_WORKER * self.n_workers)
        tasks = in_parts(windows, min(_TASK_S[self.resource], even_s))
        in_flight: list[Any] = []
        faults: dict[str, str] = {}
        shared = self._share(order)
        try:
            while True:
                room = max(0, _TASKS_PER_WORKER * self.n_workers - len(in_flight))
                in_flight += [work.remote(shared, task) for task in islice(tasks, room)]
                if not in_flight:
                    break
                [ready], in_flight = self.ray.wait(in_flight)
                done = self.ray.get(ready)
                for name, output in done.outputs.items():
                    batchers[name].absorb(output)
                yield
                if done.error:
                    raise EvalstoreError(done.error)
                faults |= done.faults
        except self.ray.exceptions.RayError as error:
            cause = summary(getattr(error, "cause", error))
            raise EvalstoreError(f"A task on the Ray cluster failed ({cause}). {_AGAIN}") from error
        finally:
            for task in in_flight:
                self.ray.cancel(task)
        if faults:
            raise StaleAudio(faults)

    def _share(self, order: Order) -> Any:
        try:
            return self.ray.put(order)
        except TypeError as error:
            raise EvalstoreError(
                "A Plugin object holds something that cannot be sent to the Ray cluster. "
                "Name the plug-in as NAME=python:module:function."
            ) from error


def check(address: bool | str, device: str | None) -> None:
    """Refuse a request that cannot work, before anything slow is done."""
    _NEEDS.require("--ray")
    if device not in (None, "auto", "cpu", "cuda"):
        raise EvalstoreError(
            f"Ray chooses among the GPUs, so --device is cpu or cuda, not {device}."
        )
    if (address := _address(address)) in ("local", "auto"):
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError(address)
    except ValueError as error:
        raise EvalstoreError(
            f"--ray {address} is no address. Give HOST:PORT or auto, or put --ray after the models."
        ) from error
    try:
        # Ray itself would keep trying for many minutes.
        socket.create_connection((parts.hostname, parts.port), _CONNECTING_S).close()
    except OSError as error:
        raise EvalstoreError(
            f"No Ray cluster answers at {address} ({error}). Check it with `ray status`."
        ) from error


@contextmanager
def connect(address: bool | str, device: str | None) -> Iterator[Cluster | None]:
    """True starts a cluster on this machine. A connection that the caller has made is kept."""
    if not address:
        yield None
        return
    address = _address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # On every system, this keeps Ray's open ports on loopback. It is read on import.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with _NEEDS.importing("--ray"):
        import ray

    ours = not ray.is_initialized()
    try:
        if ours:
            _start(ray, address)
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        if device == "cuda" and not has_gpus:
            raise EvalstoreError("The Ray cluster has no GPU. Leave out --device, or add one.")
        yield Cluster(ray, "GPU" if has_gpus and device != "cpu" else "CPU")
    finally:
        if ours:
            ray.shutdown()


def _start(ray: Any, address: str) -> None:
    try:
        with _NEEDS.importing("--ray"):
            ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR
            )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise EvalstoreError(
            f"Ray cannot use the cluster {address} ({summary(error)}). Check it with `ray status`."
        ) from error


def _address(address: bool | str) -> str:
    return address if isinstance(address, str) else os.environ.get("RAY_ADDRESS") or "local"
