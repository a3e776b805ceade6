"""Lhotse cuts, or supervisions with their recordings, as a corpus."""

from pathlib import Path
from typing import Any

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.corpora.pipes import AudioSource, audio_source
from evalstore.etl.faults import Place, RowError, noting
from evalstore.etl.paths import Resolver, tidy
from evalstore.etl.tables.columns import column_name
from evalstore.etl.tables.grids import Table
from evalstore.etl.tables.records import Record, parse_records
from evalstore.etl.text import read_text

Item = dict[str, Any]

_FIELDS = ("id", "recording_id", "start", "duration", "channel", "speaker", "custom")
_SAVE_AUDIO = (
    "Write the audio to files with Lhotse's save_audios, and ingest the cuts that it gives."
)


def kind_of(table: Table) -> str | None:
    """Which Lhotse manifest the table is, if it is one."""
    keys = table.records[0][1].keys() if table.records else set()
    if keys & {"supervisions", "tracks"}:
        return "cuts"
    if {"sources", "sampling_rate"} <= keys:
        return "recordings"
    return "supervisions" if {"recording_id", "start", "duration"} <= keys else None


def read_lhotse(table: Table, audio_root: Path | None, encoding: str | None) -> Listing:
    """An entry for each supervision."""
    listing = Listing(bad=list(table.bad))
    resolver = Resolver(table.path.parent, audio_root)
    kind = kind_of(table)
    if kind == "cuts":
        for place, cut in table.records:
            with noting(listing.bad, place):
                for supervision in _supervisions_of(cut):
                    _add(listing, place, supervision, cut["recording"], resolver, cut)
        return listing
    partner = _partner(table.path, kind == "recordings", encoding, listing)
    recordings, supervisions = (
        (table.records, partner) if kind == "recordings" else (partner, table.records)
    )
    by_id = {str(recording.get("id")): recording for _, recording in recordings}
    for place, supervision in supervisions:
        with noting(listing.bad, place):
            if (key := str(supervision.get("recording_id"))) not in by_id:
                raise RowError(f"its recording {key} is not listed", "Add it to the recordings.")
            _add(listing, place, supervision, by_id[key], resolver, None)
    return listing


def _partner(
    path: Path, is_recordings: bool, encoding: str | None, listing: Listing
) -> list[Record]:
    own, other = ("recordings", "supervisions") if is_recordings else ("supervisions", "recordings")
    partner = path.with_name(path.name.replace(own, other))
    if partner == path or not partner.is_file():
        raise EvalstoreError(
            f"{path} holds Lhotse {own}, which name no {'speakers' if is_recordings else 'audio'}, "
            f"and there are no {other} beside it. Put the two in one folder, with names that "
            f"differ only in the words {own} and {other}, or ingest cuts."
        )
    records, bad = parse_records(partner, read_text(partner, encoding))
    listing.bad += bad
    return records


def _supervisions_of(cut: Item) -> list[Item]:
    if "tracks" in cut:
        raise RowError("the cut is a mix, which exists in no audio file", _SAVE_AUDIO)
    if not cut.get("recording"):
        raise RowError("the cut has no recording, so no audio", "Ingest cuts that have recordings.")
    if not cut.get("supervisions") or not isinstance(cut["supervisions"], list):
        raise RowError("the cut has no supervision, so no speaker", "Add one, or remove the cut.")
    return list(cut["supervisions"])


def _add(
    listing: Listing,
    place: Place,
    supervision: Item,
    recording: Item,
    resolver: Resolver,
    cut: Item | None,
) -> None:
    with noting(listing.bad, place):
        try:
            speaker = str(supervision.get("speaker") or "")
            # A cut of several speakers is nobody's.
            listing.speakers[place] = speaker * (listing.speakers.get(place, speaker) == speaker)
            listing.entries.append(_entry(place, supervision, recording, resolver, cut))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"a field is missing or of the wrong type ({error})"
            raise RowError(cause, "Write the manifest again with Lhotse.") from error


def _entry(
    place: Place, supervision: Item, recording: Item, resolver: Resolver, cut: Item | None
) -> Entry:
    name = supervision["id"]
    if not supervision.get("speaker"):
        raise RowError(f"the supervision {name} has no speaker", "Add its speaker field.")
    start = float(supervision["start"])
    end = start + float(supervision["duration"])
    if cut:
        # A supervision counts from its cut's start, and may be shared with the next cut.
        length = float(cut["duration"])
        if start < -1e-3 or end > length + 1e-3:
            name = f"{cut['id']}/{name}"
        start, end = (float(cut["start"]) + min(max(0, time), length) for time in (start, end))
    # Lhotse loads a mono cut's own channel, whichever its supervision names.
    is_mono = cut and isinstance(cut.get("channel"), str)
    channels = cut["channel"] if cut and is_mono else supervision.get("channel", 0)
    listed, channel, rate = _audio(recording, channels)
    extras = {k: v for k, v in supervision.items() if k not in _FIELDS} | (
        supervision.get("custom") or {}
    )
    labels = {
        column_name(k): v.strip() for k, v in extras.items() if isinstance(v, str) and v.strip()
    }
    return Entry(
        place,
        resolver.find(listed),
        tidy(listed),
        supervision["speaker"].strip(),
        name,
        session=labels.pop("session", None),
        language=labels.pop("language", None),
        channel=channel,
        resampled_to=rate,
        start=start,
        end=end,
        attributes=labels,
    )


def _audio(recording: Item, channel: Any) -> AudioSource:
    """The file that holds a supervision's channels, and which channel of that file it is."""
    steps = recording.get("transforms") or []
    if any(step["name"] != "Resample" for step in steps):
        raise RowError("its recording is transformed as it is loaded", _SAVE_AUDIO)
    rates = [float(step["kwargs"]["target_sampling_rate"]) for step in steps]
    wanted = [
        int(float(number)) for number in (channel if isinstance(channel, list) else [channel])
    ]
    for source in recording["sources"]:
        held = [int(float(number)) for number in source["channels"]]
        if sorted(held) == sorted(wanted) or (len(wanted) == 1 and wanted[0] in held):
            if source["type"] not in ("file", "command", "url"):
                raise RowError(f"its audio is of type {source['type']}, not a file", _SAVE_AUDIO)
            found = audio_source(source["source"] + "|" * (source["type"] == "command"))
            return AudioSource(
                found.listed,
                held.index(wanted[0]) if len(wanted) < len(held) else found.channel,
                min(filter(None, [found.rate, *rates]), default=None),
            )
    raise RowError(
        f"no one file of its recording holds just the channels {wanted}",
        "Give each supervision one channel, or all those of one file.",
    )
