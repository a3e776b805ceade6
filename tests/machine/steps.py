"""The steps of a walk: one or more for every command, subcommand and kind.

A step is a pattern for some lines, with `&&` between them. `[words]` is there half of the time,
`<one|other>` is either, and `{model}` is drawn from the store or the world; `{model2}` is another.
A line is a command, or begins with `world` for a change of the files or `adopt` for another store.
"""

import re

from machine import world

PLAN = "--seconds 1 --enroll 2 --probes 4"
EMBED = f"embed --costs never {PLAN}"
INGEST = "ingest {ward}/manifest.csv --name ward --skip-bad"
OPEN_SET = "evaluate open-set --far 20% --corpus ward --seconds 1 --enroll 2"
VERIFICATION = "evaluate verification --resamples 100 --trials"
THEN_INGEST = f"&& {INGEST} --relabel [&& {EMBED} mfcc ltas]"
COPY = "export out/copy.duckdb --overwrite"
ADOPT = "&& adopt out/copy.duckdb"
THEY = "--db theirs.duckdb"

# The store that most walks begin with, and what another user has made of a copy of it.
FILLING = f"""
ingest ward/manifest.csv --name ward --skip-bad
ingest yard/manifest.csv --name yard
{EMBED} mfcc ltas
{EMBED} mfcc ltas --corpus ward --condition noise:10
{EMBED} exp=onnx:training/ --corpus ward
ingest outside.npz --as embeddings
ingest claims.txt --as trials --utt2spk utt2spk
ingest rival.txt --as scores
embed mfcc --trials claims --costs never
ingest truth.rttm --as rttm
ingest guess.rttm --as rttm
ingest wild.rttm --as rttm
ingest scored.uem --as uem
enroll Quillon door/{world.clip_id("Quillon", "door")}.wav --model mfcc --seconds 1
enroll Oxblood door/{world.clip_id("Oxblood", "door")}.wav
fix confirm {world.clip_id("Oxblood", 0)} --note 'This is Oxblood.'
{OPEN_SET} --models mfcc
{VERIFICATION} claims --system mfcc,rival
evaluate diarization --reference truth --system guess --uem scored
export theirs.duckdb
{THEY} {EMBED} other=ltas --corpus ward
{THEY} audit --corpus ward
"""

# These must leave the store's bytes alone.
READING = {
    "report": "report {run} [--full] [--language ko]",
    "report to a file": "report {run} -o out/report.<md|json|csv|txt>",
    "explore": "explore --no-browser",
    "fix list": "fix list",
    "diff": "diff {run} <{run}|{run2}> [--table flips -o out/flips.csv]",
    "metrics": "metrics {run}",
    "power": "power [{open_set}]",
    "identify": "identify door/{door}.wav <--threshold 0.5|--run {open_set}>",
    "verify": "verify {enrolled} door/{door}.wav <--threshold 0.5|--run {open_set}>",
    "rule": "rule {run} [-o out/rule.json]",
    "sql": "sql 'from <errors|trial_scores|run_changes|verdicts>' --format csv -o out/rows.csv",
    "write embeddings": "write embeddings {model} --corpus {corpus} --seconds <1|whole> "
    "[--conditions] -o out/vectors.npz",
    "write manifest": "write manifest --corpus {corpus} -o out/manifest.csv",
    "write scores": "write scores <{scores} --trials {trials}|mfcc --run {run}> -o out/scores.txt",
    "write trials": "write trials {trials} -o out/trials.txt",
    "info": "info",
    "models": "models",
    "export": f"{COPY} [--run {{run}}] [--no-embeddings] [--anonymize]",
    "export tables": "export out/tables --parquet --overwrite",
    "check": "check [--audio]",
    "demo": "demo demo --db demo/demo.duckdb",
    "they work": f"{THEY} <fix relabel {{clip}} {{person}}|fix exclude {{clip}}|fix undo"
    f"|{OPEN_SET} --models ltas> [&& {THEY} {EMBED} mfcc ltas]",
    "send them a copy": "export theirs.duckdb --overwrite",
}

WRITING = {
    "ingest corpus": f"<{INGEST} [--relabel] [--provisional]|ingest yard/manifest.csv --name yard>",
    "ingest trials": "ingest claims.txt --as trials [--utt2spk utt2spk] [--name more]",
    "ingest scores": "[world rescore {number} &&] ingest rival.txt --as scores --trials claims",
    "ingest embeddings": "ingest outside.npz --as embeddings [--name again] [--skip-bad]",
    "ingest rttm": "[world retime {number} &&] ingest <truth|guess|wild>.rttm --as rttm",
    "ingest uem": "[world retime {number} &&] ingest scored.uem --as uem",
    "ingest written vectors": "write embeddings mfcc --corpus ward --seconds 1 -o out/vectors.npz "
    "&& [fix exclude {clip} &&] ingest out/vectors.npz --as embeddings --name back [--skip-bad]",
    "ingest written manifest": "write manifest --corpus ward -o out/manifest.csv "
    "&& [fix exclude {clip} &&] ingest out/manifest.csv --name ward --relabel",
    "embed": f"{EMBED} <mfcc ltas|new=mfcc|{{model}}> [--corpus {{corpus}}]",
    "embed another plan": "embed mfcc [ltas] --costs never <--seconds 1 --enroll 2 --probes 3"
    "|--seconds 2 --enroll 1 --probes 2|--seconds whole|--seconds 1> [--corpus {corpus}]",
    "embed trials": "embed <mfcc|ltas> --trials {trials} --costs never",
    "embed a condition": f"{EMBED} mfcc [ltas] --corpus ward "
    "--condition <noise:10|telephone|babble:5,talkers=2,from=door>",
    "embed a series": f"[world train 3 &&] {EMBED} exp=onnx:training/ --corpus ward",
    "trials": "trials <drawn|redrawn> --corpus ward --targets 3 --impostors 6 [--seed {number}]",
    "evaluate open-set": f"{OPEN_SET} --models <mfcc|ltas|exp|{{model}}> "
    "<|--slices room|--backend s-norm [--train yard]|--where \"speaker != '{person}'\">",
    "evaluate splits": f"{OPEN_SET} --models mfcc --splits 2 [--name held]",
    "evaluate given lists": "evaluate open-set --gallery enrolled.txt --probe-list tested.txt "
    "--corpus ward [--results team.csv]",
    "evaluate verification": f"{VERIFICATION} {{trials}} "
    "<|--system mfcc --calibrate|--system mfcc --backends s-norm --train yard|--slices room>",
    "evaluate diarization": "evaluate diarization --reference truth --system {rttm} [--uem {uem}]",
    "report what is due": "report",
    "audit": "audit [mfcc] [--corpus {corpus}]",
    "gate": "gate <ltas --against mfcc --corpus ward --seconds 1 [--group gender]"
    "|rival --against mfcc --trials claims|wild --against guess --reference truth> --margin 50%",
    "fix confirm": "fix confirm <{segment}|--speakers {speaker} {speaker2}>",
    "fix exclude": "fix exclude {segment} [--note 'Ask {speaker}.']",
    "fix merge": "fix merge {speaker} {speaker2}",
    "fix relabel": "fix relabel {segment} <{speaker}|Newcomer --new>",
    "fix undo": "fix undo {correction}",
    "enroll": "enroll {person} door/{door}.wav --model mfcc --seconds 1 [--gallery side] "
    "[--replace]",
    "enroll no more": "enroll {enrolled} --remove",
    "diarize": "diarize talks/talk0.wav --model mfcc --speech truth "
    "<--speakers 3 --name found|--speakers 2|--tune truth|--speakers 3 --run {open_set}>",
    "meetings": "meetings talks/talk0.wav --reference truth --name talks "
    "--labels <global|per-recording>",
    "sql to write": "sql --write 'create or replace table mine as select {number} as n'",
    "write windows": f"write windows -o out/windows.csv <{PLAN}|--trials {{trials}}>",
    **{
        f"drop {kind}": f"drop {kind} {{{kind}}} <--with-runs|--with-runs|>"
        for kind in ("model", "corpus", "trials", "scores", "rttm", "uem", "condition", "speaker")
    },
    "drop run": "drop run {run}",
    "drop gallery": "drop gallery {gallery}",
    "readmit": f"drop speaker {{person}} --with-runs && readmit {{erased}} && {INGEST}",
    "try to bring them back": "write embeddings mfcc --corpus ward --seconds 1 -o out/old.npz "
    "&& drop speaker {person} --with-runs "
    f"&& <{INGEST} && {EMBED} mfcc|merge theirs.duckdb --keep-labels"
    "|ingest out/old.npz --as embeddings --name old --skip-bad"
    "|ingest outside.npz --as embeddings --name again && ingest wild.rttm --as rttm"
    "|ingest claims.txt --as trials --name more && ingest rival.txt --as scores --trials more>",
    "merge": "merge theirs.duckdb [--keep-labels]",
    "check and repair": "check --repair",
    "relocate": "[world move &&] relocate {ward} --corpus ward",
    "relabel in the manifest": f"world relabel {{clip}} {{person}} {THEN_INGEST}",
    "delist": f"world delist <{{clip}}|{{person}}> {THEN_INGEST}",
    "add a clip": f"world add {{person}} {THEN_INGEST}",
    "change a column": f"world regroup {{person}} {THEN_INGEST}",
    "restore the manifest": f"world restore {THEN_INGEST}",
    "remove audio": f"world remove {{clip}} [{THEN_INGEST}]",
    "replace audio": f"world replace {{clip}} [{THEN_INGEST}]",
    "move the folder": f"world move [&& {INGEST}]",
    "carry on from a copy": f"{COPY} [--run {{run}}] {ADOPT}",
    "carry on without vectors": f"{COPY} --no-embeddings {ADOPT} [&& {EMBED} mfcc ltas]",
    "carry on anonymized": f"{COPY} --anonymize [--no-embeddings] {ADOPT}",
}

STEPS = READING | WRITING

# What a placeholder may stand for: a table and its column.
_STORED = {
    "model": ("models", "model"),
    "run": ("runs", "run"),
    "trials": ("trial_lists", "trial_list"),
    "scores": ("score_sets", "score_set"),
    "rttm": ("rttms", "rttm"),
    "uem": ("uems", "uem"),
    "gallery": ("galleries", "gallery"),
    "enrolled": ("enrolments", "speaker"),
    "condition": ("conditions", "condition"),
    "correction": ("corrections", "number"),
}


def lines(step, draw):
    """One way to take the step, with its placeholders still in it."""
    text = re.sub(r"<([^<>]*)>", lambda found: draw.choice(found[1].split("|")), STEPS[step])
    while "[" in text:
        text = re.sub(r"\[([^][]*)]", lambda found: draw.choice([found[1], ""]), text)
    return [" ".join(line.split()) for line in text.split("&&")]


class Names(dict):
    """Draws the placeholders of one line. Where the store has no such thing, it makes one up."""

    def __init__(self, state, erased, draw):
        self._state, self._erased, self._draw = state, erased, draw

    def __missing__(self, key):
        kind = key.removesuffix("2")
        choices = [each for each in self._choices(kind) if each != self.get(kind)]
        self[key] = self._draw.choice(choices or ["99"])
        return self[key]

    def _choices(self, kind):
        if kind in _STORED:
            return self._state.values(*_STORED[kind])
        if kind in ("speaker", "segment"):
            column = "name" if kind == "segment" else kind
            return self._state.values("segments", column, corpus=self["corpus"])
        if kind == "door":
            return [world.clip_id(self["person"], "door")]
        return {
            "corpus": [row["corpus"] for row in self._state.rows("segments")],
            "open_set": self._state.values("runs", "run", kind="open-set"),
            "erased": self._erased,
            "ward": [world.ward()],
            "person": world.PEOPLE["ward"],
            "clip": world.clips(),
            "number": [0, 1, 2],
        }[kind]
