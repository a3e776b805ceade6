"""What a list of corrections means. Nothing here touches the store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalstore.etl.lengths import GRID_RATE
from evalstore.schema.rows import Row

AUDIO = ("recording", "channel", "start_s", "end_s")


class People:
    """Which labels are one person. A merge joins two groups, so merges can form no cycle."""

    def __init__(self, corrections: Iterable[Row] = ()) -> None:
        self.merged: dict[str, str] = {}
        for row in corrections:
            if row["kind"] == "merge":
                self.join(row["speaker"], row["other_speaker"])

    def name(self, label: str) -> str:
        while label in self.merged:
            label = self.merged[label]
        return label

    def same(self, label: str, other: str) -> bool:
        return self.name(label) == self.name(other)

    def join(self, label: str, into: str) -> None:
        if not self.same(label, into):
            self.merged[self.name(label)] = self.name(into)


@dataclass(frozen=True)
class Outcome:
    people: People
    relabelled: dict[str, str]  # By segment, its new label before merges.
    excluded: set[str]
    states: dict[int, str]  # By the correction's number.


def audio_of(row: Row) -> tuple[object, ...]:
    return tuple(row[field] for field in AUDIO)


def describe(row: Row) -> str:
    """A correction as the words of its command."""
    source = row["speaker"] if row["segment"] is None else row["segment"]
    return " ".join(filter(None, (row["kind"], source, row["other_speaker"])))


def outcome(corrections: Sequence[Row], segments: Sequence[Row], speakers: set[str]) -> Outcome:
    """``segments`` are the source's rows in the files that are corrected, ``speakers`` all its own.

    A segment's speaker is that of its last relabel, or else the source's, taken through all merges.
    """
    listed, together = {row["name"]: row for row in segments}, sharing_audio(segments)
    states: dict[int, str] = {}
    last: dict[tuple[str, str], Row] = {}
    for row in corrections:
        if row["segment"] is None:
            continue
        if row["segment"] not in listed:
            states[row["number"]] = "gone"
        elif audio_of(listed[row["segment"]]) != audio_of(row):
            states[row["number"]] = "other audio"
        else:
            states[row["number"]] = "covered"
            last.pop(("confirm", row["segment"]), None)
            names = together[row["segment"]] if row["kind"] == "relabel" else [row["segment"]]
            last |= {(row["kind"], name): row for name in names}
    excluded = {name for kind, name in last if kind == "exclude"}
    targets = {
        name: row["other_speaker"] for (kind, name), row in last.items() if kind == "relabel"
    }
    people = _merge(corrections, speakers | set(targets.values()), states)
    relabelled = {n: to for n, to in targets.items() if not people.same(listed[n]["speaker"], to)}
    for (kind, name), row in last.items():
        if kind != "relabel" or (name in relabelled and name not in excluded):
            states[row["number"]] = "applied"
        elif listed[name]["speaker"] == row["other_speaker"]:
            states[row["number"]] = "in source"
    return Outcome(people, relabelled, excluded, states)


def _merge(corrections: Sequence[Row], present: set[str], states: dict[int, str]) -> People:
    """Also gives each correction of two speakers its state."""
    people = People()
    for row in (row for row in corrections if row["kind"] == "merge"):
        label, into = people.name(row["speaker"]), people.name(row["other_speaker"])
        if label == into:
            states[row["number"]] = "covered"
        elif label in present:
            states[row["number"]] = "applied"
            present.add(into)
        else:
            # Only the ingest that took the label away could see where its segments went.
            states[row["number"]] = "in source" if row["state"] == "in source" else "gone"
        people.join(label, into)
    for row in (row for row in corrections if row["number"] not in states):
        pair = {people.name(row["speaker"]), people.name(row["other_speaker"])}
        states[row["number"]] = (
            "covered" if len(pair) == 1 else "applied" if pair <= present else "gone"
        )
    return people


def sharing_audio(segments: Sequence[Row]) -> dict[str, list[str]]:
    """For each segment, itself and those that overlaps tie it to. Audio has one speaker only."""
    groups = {row["name"]: [row["name"]] for row in segments}
    sounding: defaultdict[str, list[Row]] = defaultdict(list)
    for row in sorted((row for row in segments if row["recording"]), key=lambda r: r["start_s"]):
        start, earlier = round(row["start_s"] * GRID_RATE), sounding[row["recording"]]
        earlier[:] = [each for each in earlier if round(each["end_s"] * GRID_RATE) > start]
        for other in earlier:
            channels = {row["channel"], other["channel"]}
            own, theirs = groups[row["name"]], groups[other["name"]]
            if own is not theirs and (len(channels) == 1 or None in channels):
                theirs += own
                groups |= dict.fromkeys(own, theirs)
        earlier.append(row)
    return groups
