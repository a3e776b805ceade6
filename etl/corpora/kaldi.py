"""A Kaldi data directory as a corpus."""

from pathlib import Path

from evalstore.errors import EvalstoreError
from evalstore.etl.corpora.entries import Entry, Listing
from evalstore.etl.corpora.manifests import parse_channel
from evalstore.etl.corpora.pipes import audio_source
from evalstore.etl.faults import BadRow, RowError, noting
from evalstore.etl.numbers import Numbers
from evalstore.etl.paths import Resolver, tidy
from evalstore.etl.text import Keyed, read_keyed

# The default of Kaldi's extract-segments --max-overshoot.
_OVERSHOOT_S = 0.5
_NO_LABELS = ("utt2spk", "spk2utt", "utt2dur", "utt2num_frames", "utt2num_samples")


def read_kaldi(folder: Path, audio_root: Path | None, encoding: str | None) -> Listing:
    """An entry for each utterance. Other utt2* and spk2* files, and text, become attributes."""
    if not (folder / "utt2spk").is_file():
        raise EvalstoreError(
            f"{folder} has wav.scp but no utt2spk, so no speaker labels. "
            "Add that file, with a line `utterance speaker` for each utterance."
        )
    listing = Listing()
    audio, speakers = (
        read_keyed(folder / n, encoding, listing.bad) for n in ("wav.scp", "utt2spk")
    )
    cut = (folder / "segments").is_file()
    utterances = read_keyed(folder / "segments", encoding, listing.bad) if cut else audio
    labels = {
        file.name: read_keyed(file, encoding, listing.bad)
        for pattern in ("spk2*", "utt2*", "text")
        for file in sorted(folder.glob(pattern))
        if file.is_file() and file.name.isidentifier() and file.name not in _NO_LABELS
    }
    resolver = Resolver(folder, audio_root)
    needed = {key for _, value in utterances.values() for key in value.split()[:1]}
    files = {}
    for key, (place, value) in audio.items():
        if not cut or key in needed:
            with noting(listing.bad, place):
                source = audio_source(value)
                files[key] = (resolver.find(source.listed), source)
    for name, (place, value) in utterances.items():
        with noting(listing.bad, place):
            key, start, end, side = _segment(value) if cut else (name, None, None, None)
            if key not in audio:
                raise RowError(f"the recording {key} is not in wav.scp", "Add it there.")
            if key in files:
                path, (listed, channel, rate) = files[key]
                entry = Entry(place, path, tidy(listed), _speaker(name, speakers), name)
                entry.start, entry.end, entry.overshoot_s = start, end, _OVERSHOOT_S
                entry.channel, entry.resampled_to = side if channel is None else channel, rate
                listing.entries.append(_labelled(entry, name, labels))
    for name in speakers.keys() - utterances.keys():
        cause = f"the utterance {name} is not in {'segments' if cut else 'wav.scp'}"
        listing.bad.append(BadRow(speakers[name][0], cause, "Add it there, or remove this line."))
    if listing.bad:
        for name, (place, speaker) in speakers.items():
            line, value = utterances.get(name, (place, ""))
            file, _ = audio.get("".join(value.split()[:1]) if cut else name, (place, ""))
            listing.speakers |= dict.fromkeys((place, line), speaker)
            # A file of several speakers is nobody's.
            listing.speakers[file] = speaker * (listing.speakers.get(file, speaker) == speaker)
    return listing


def _speaker(name: str, speakers: Keyed) -> str:
    speaker = speakers[name][1] if name in speakers else ""
    if len(speaker.split()) != 1:
        cause = (
            f"the utterance {name} has {'several speakers' if speaker else 'no speaker'} in utt2spk"
        )
        raise RowError(cause, "Give utt2spk one line `utterance speaker` for each utterance.")
    return speaker


def _segment(value: str) -> tuple[str, float, float | None, int | None]:
    fields = value.split()
    if len(fields) not in (3, 4):
        raise RowError(f"has {len(fields) + 1} fields", "Write `utterance recording start end`.")
    start, end = Numbers().time(fields[1], "start"), Numbers().time(fields[2], "end")
    channel = parse_channel(fields[3]) if fields[3:] else None
    return fields[0], start, None if end == -1 else end, channel


def _labelled(entry: Entry, name: str, labels: dict[str, Keyed]) -> Entry:
    for file, values in labels.items():
        key = entry.speaker if file.startswith("spk2") else name
        if key in values and values[key][1]:
            entry.attributes[file.split("2", 1)[-1].lower()] = values[key][1]
    entry.language = entry.attributes.pop("lang", None) or entry.attributes.pop("language", None)
    entry.session = entry.attributes.pop("session", None)
    return entry
