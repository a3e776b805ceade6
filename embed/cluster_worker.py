"""What a Ray worker does with its share of a job: the same as one machine, short of saving."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalstore.embed.batching import Batcher, Output
from evalstore.embed.decoding import Degraders, StaleAudio, Window
from evalstore.embed.feeding import feed
from evalstore.embed.model import load_for_job, require_installed
from evalstore.embed.spec import Spec
from evalstore.errors import EvalstoreError


@dataclass(frozen=True)
class Order:
    """What all tasks of a job share. A model is its spec, fingerprint and check vector."""

    job: str
    models: Sequence[tuple[Spec, str, list[float]]]
    device: str | None
    batch_size: int | None
    degraders: Degraders
    audio_s_per_worker: Mapping[str, float]


@dataclass
class Done:
    """A task's results. Its ``error`` ends the job now, and ``faults`` of files at the end."""

    outputs: dict[str, Output] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    error: str | None = None


# Ray keeps a process for task after task, and the process keeps the latest job's models.
_loaded: dict[str, dict[str, Batcher]] = {}


def work(order: Order, windows: list[Window]) -> Done:
    done, host = Done(), socket.gethostname()
    # Put back only after a clean run, so that no later task meets this one's windows.
    batchers = _loaded.pop(order.job, {})
    _loaded.clear()
    try:
        batchers = batchers or _load(order)
        for _ in feed(batchers, windows, order.degraders):
            pass
    except StaleAudio as error:
        done.faults = {path: f"{fault} on {host}" for path, fault in error.faults.items()}
    except EvalstoreError as error:
        done.error = f"On {host}: {error}"
    for name, batcher in batchers.items():
        done.outputs[name], batcher.output = batcher.output, Output()
        for column, value in batcher.model.made_by.items():
            done.outputs[name].made_by.setdefault(column, {value})
    if not done.error:
        _loaded[order.job] = batchers
    return done


def _load(order: Order) -> dict[str, Batcher]:
    batchers = {}
    for spec, fingerprint, check_vector in order.models:
        require_installed([spec])
        model = load_for_job(spec, order.device)
        if model.fingerprint != fingerprint or not model.reproduces(check_vector):
            raise spec.error(
                "its weights or its vectors are not those of the machine that started the job. "
                "Give every node the same checkpoint and libraries."
            )
        batchers[model.name] = Batcher(model, order.batch_size)
        batchers[model.name].expect(order.audio_s_per_worker[model.name])
    return batchers
