"""A case for every command, option and kind. Each starts from the store of command_files.py."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import checkpoints
from command_files import (
    pyannote_folder,
    real_speech,
    shadow_a_function,
    shrink_the_demo,
    visit_the_explorer,
)


class Case(NamedTuple):
    """``line`` must end well, and then the pattern ``expect`` must be found in its result.

    The result is what it prints, or else what ``look`` gives: a query's rows as CSV, ``<FILE``'s
    text, or another command's output. ``given`` are commands to run first, with ``&&`` between.
    ``make`` writes more files, and what it returns stands for MADE in the line.
    """

    line: str
    expect: str
    look: str = ""
    given: str = ""
    make: Callable | None = None
    toolkit: bool = False


def rows(*lines):
    """A query gave exactly these rows."""
    return r"\A.*\n" + "".join(f"{line}\n" for line in lines) + r"\Z"


TRUE = rows("true")
SMALL = "3 speakers, (\\d+ sessions?, )?6 segments, 0.2 minutes"
COLUMNS = "path=c1 speaker=c2 id=c3 session=c4 language=c5 gender=c6 start=c7 channel=c10"
ODD = "ingest odd.csv" + "".join(f" --column {pair}" for pair in COLUMNS.split())
ODD_ROW = "select name, speaker, session, language, attributes['gender'], channel, start_s, end_s"
SIDES = "--column enroll=c1 --column test=c2"
MARKS = "select provisional, synthetic from corpora where corpus = 'small'"
SPEAKERS = "select distinct speaker from segments where corpus = 'small' order by all"

SOURCES = (
    "small kaldi list.csv list.tsv list.parquet nemo.json speechbrain.csv "
    "lhotse/supervisions.jsonl wespeaker/raw.list commonvoice/validated.tsv"
)

INGEST = [
    *(Case(f"ingest {source} --name new", f"new: {SMALL}") for source in SOURCES.split()),
    Case("ingest list.xlsx --sheet few --as corpus", "1 speaker, 2 segments"),
    Case("ingest small --layout 'language/{speaker}.wav'", "6 speakers, 3 languages"),
    Case("ingest rooted.csv --audio-root small", SMALL),
    Case("ingest bad.csv --skip-bad", f"{SMALL}.*\nSkipped 1 bad row"),
    Case("ingest latin.csv --encoding latin-1 --name small", rows("éa", "éb", "éc"), SPEAKERS),
    Case(
        f"{ODD} --column end=c8",
        rows("u,x,mon,de,f,1,0.5,1.5"),
        f"{ODD_ROW} from segments where corpus = 'odd'",
    ),
    Case(
        f"{ODD} --column duration=c9",
        rows("0.75"),
        "select end_s from segments where corpus = 'odd'",
    ),
    Case(
        "ingest small --speakers genders.csv",
        rows("b"),
        "select distinct speaker from segments where attributes['gender'] = 'm'",
    ),
    Case(
        "ingest small --relabel",
        rows("a", "b", "c"),
        SPEAKERS,
        "ingest small --layout '*/{speaker}.wav'",
    ),
    Case(
        "ingest small --provisional --no-synthetic",
        rows("true,false"),
        MARKS,
        "ingest small --synthetic",
    ),
    Case(
        "ingest small --no-provisional --synthetic",
        rows("false,true"),
        MARKS,
        "ingest small --provisional",
    ),
    Case(f"ingest headed.csv --as trials {SIDES} --column label=c3", "headed +180 +48", "info"),
    Case("ingest joint.txt --as trials --enrolments spk2utt", "joint +2 +1", "info"),
    Case(
        f"ingest headed.csv --as scores --trials pairs {SIDES} --column score=c4",
        rows("false,0.0", "true,7.0"),
        "select distinct target, score from trial_scores where system = 'headed' order by all",
    ),
    Case(
        "ingest matrix.npy --as embeddings --ids ids.txt --utt2spk kaldi/utt2spk --corpus small",
        rows("a", "b", "c"),
        SPEAKERS,
    ),
    Case(
        "ingest two.parquet --as embeddings --column vector=y",
        rows("6,-16.0"),
        "select count(*), min(vector[1]) from embeddings where model = 'two'",
    ),
    Case(
        "ingest truth.rttm --as rttm --name new",
        rows("4,24.0"),
        "select count(*), sum(end_s - start_s) from turns where rttm = 'new'",
    ),
    Case("ingest start.uem --as uem --name new", "uem +new +1", "info"),
]

FEW = "--corpus others --seconds 1 --enroll 1 --probes 2"
QUICK = f"{FEW} --costs never"
EMBEDDED = ": 24 windows embedded on cpu.\n"
COSTS = "select count(*) from model_costs where real_time_factor > 0"
CONDITIONS = (
    "noise:10 babble:10,talkers=2,from=sounds overlap:5,from=sounds reverb:0.5 telephone opus:12 "
    "mp3:32"
)
CHECKPOINTS = {
    "nemo": checkpoints.titanet,
    "speechbrain": checkpoints.ecapa,
    "transformers": checkpoints.wavlm_sv,
    "w2v-bert-sv": checkpoints.w2v_bert_sv,
    "redimnet": checkpoints.hub_folder,
    "redimnet2": lambda folder: checkpoints.hub_folder(folder, "redimnet2"),
    "resemblyzer": lambda _: f":{Path(find_spec('resemblyzer').origin).with_name('pretrained.pt')}",
}


def _source(build):
    return lambda request: build(Path.cwd()).partition(":")[2]


def _on_any_processor(request):
    """torch emulates the precisions that a processor lacks, which the product would refuse."""
    features = {"avx512_bf16": True, "avx512_fp16": True}
    request.getfixturevalue("monkeypatch").setattr("torch.cpu.get_capabilities", lambda: features)
    return _source(checkpoints.hub_folder)(request)


EMBED = [
    Case(f"embed new=mfcc {QUICK} --device cpu --batch-size 2", f"new{EMBEDDED}"),
    Case(f"embed new=onnx:small.onnx {QUICK}", f"new{EMBEDDED}"),
    Case(f"embed new=python:plugin.py:model {QUICK}", f"new{EMBEDDED}"),
    Case("embed new=ltas --trials pairs --costs never", "new: 60 windows embedded"),
    Case(f"embed ltas {QUICK}", rows("0"), COSTS),
    Case(f"embed ltas {FEW} --costs once", rows("1"), COSTS),
    Case(
        f"embed ltas {FEW} --costs again",
        TRUE,
        "select max(measured_at) > max(started_at) from model_costs, embed_jobs",
        "embed ltas --corpus others --seconds 2",
    ),
    # Each of 8 speakers gets 2 degraded probes, and with enroll=yes a degraded enrolment.
    *(
        Case(
            f"embed ltas {QUICK} --condition {condition},name=new",
            rows(f"{count},{count}"),
            "select count(*), count(*) filter (e.vector <> c.vector) from degraded_windows as d "
            "join embeddings as e using (window_id) "
            "join embeddings as c on c.window_id = d.clean_id where condition = 'new'",
        )
        for condition, count in [
            *((each, 16) for each in CONDITIONS.split()),
            ("noise:5,enroll=yes", 24),
        ]
    ),
    *(
        Case(f"embed new={kind}:MADE {QUICK}", f"new{EMBEDDED}", make=_source(build), toolkit=True)
        for kind, build in CHECKPOINTS.items()
    ),
    *(
        Case(
            f"embed new=redimnet:MADE {QUICK} --precision {kind}",
            rows(f"{kind},24"),
            "select precision, count(*) from models join embeddings using (model) "
            "where model = 'new' group by all",
            make=_on_any_processor,
            toolkit=True,
        )
        for kind in ("fp32", "bf16", "fp16")
    ),
    Case(f"embed new=mfcc {QUICK} --ray", "new: 24 windows embedded on Ray's CPUs", toolkit=True),
    Case("models", r"mfcc \(builtin, a baseline to beat, installed, in the store\)"),
]

OPEN = "evaluate open-set --name new --far 20% --corpus calls"
ONE = f"{OPEN} --models mfcc --seconds 2 --enroll 4"
PRESET = "evaluate open-set --name new --corpus calls --models mfcc --seconds 2 --protocol"
SUMMARY = "from open_set_summary where run = 'new'"
ROLES = (
    "select count(*) filter (enrolled), count(*) filter (not enrolled) from run_speakers "
    "where run = 'new' and split = 0"
)
# The store's run has the same settings, but for the option under test.
MOVED = (
    "select count(distinct threshold) = 2 from open_set_summary where model = 'mfcc' "
    "and seconds = 2 and n_enroll = 4 and rule = 'strict'"
)
SPLIT = "evaluate open-set --corpus calls --splits 2 --far 20%"
SPLIT_MOVED = f"{MOVED} and run in ('holdout', 'new')"
VERIFY = "evaluate verification --name new --resamples 100"
RESULTS = "from verification_results where run = 'new'"
FUSE = f"{VERIFY} --trials pairs --system mfcc,ltas --fuse"
REDRAWN = (
    "select count(distinct eer), count(distinct (eer_low, eer_high, min_dcf_low)) "
    "from verification_results where system = 'ltas'"
)
SYSTEMS = f"select system {RESULTS} order by all"
DER = "select system, round(der * 24, 3) from diarization_results order by all"
SCORE = "evaluate diarization --reference truth --system late"
PAIRS = "from trials where trial_list = 'new'"
DRAW = "trials new --corpus calls --targets 3 --impostors 5"
LABELS = (
    "from trials join segments as e on e.name = enroll join segments as t on t.name = test "
    "where trial_list = 'new'"
)

EVALUATE = [
    Case(
        ONE,
        rows("mfcc,2.0,4,combined,12,120,120", "mfcc,2.0,4,strict,12,120,120"),
        "select model, seconds, n_enroll, rule, gallery_size, known_probes, unknown_probes "
        f"{SUMMARY} order by rule",
    ),
    Case(f"{ONE} --gallery-size 5", TRUE, f"{MOVED} and (gallery_size = 5) = (run = 'new')"),
    Case(
        f"{ONE} --enroll-seconds 4",
        rows("enroll,4.0,48", "probe,2.0,120"),
        "select role, w.seconds, count(*) from run_windows join windows as w using (window_id) "
        "where run = 'new' group by all order by all",
    ),
    Case(
        f"{ONE} --far 30%,15%",
        rows("0.15,0.2", "0.2,0.2", "0.3,0.2"),
        "select distinct p.target_far, s.target_far from operating_points as p "
        "join open_set_settings as s using (run) where run = 'new' and p.target_far > 0.1 "
        "order by all",
    ),
    Case(
        f"{ONE} --splits 2",
        rows("mfcc,2.0,4,2"),
        "select model, seconds, n_enroll, count(distinct split) from open_set_results "
        "where run = 'new' group by all",
    ),
    Case(
        f"{ONE} --probes 3 --known 6 --unknown 4",
        rows("9,6"),
        f"select distinct known_probes, unknown_probes {SUMMARY}",
    ),
    Case(
        f"{ONE} --where \"language = 'en'\"",
        rows("8"),
        "select count(distinct speaker) from run_speakers where run = 'new'",
    ),
    Case(
        f"{OPEN} --seconds 2 --baseline ltas",
        rows("mfcc,ltas"),
        "select distinct model, baseline from comparisons where run = 'new'",
    ),
    Case(
        f"{ONE} --slices accent",
        rows("north", "south"),
        "select distinct value from slice_results where run = 'new' and slice = 'accent' "
        "order by all",
    ),
    Case(f"{ONE} --splits 2 --seed 1", TRUE, SPLIT_MOVED, SPLIT),
    Case(f"{ONE} --backend cosine", rows("false"), MOVED),
    Case(
        f"{ONE} --train others --backend plda,s-norm,as-norm --lda 4 --top-n 4",
        rows(r"mfcc mfcc\+as-norm mfcc\+plda mfcc\+s-norm,4"),
        "select string_agg(model, ' ' order by model), count(distinct threshold) "
        f"{SUMMARY} and rule = 'strict'",
    ),
    *(
        Case(f"{ONE} --splits 2 --train others --backend {backend}", TRUE, SPLIT_MOVED, SPLIT)
        for backend in ("plda --lda 4", "s-norm", "as-norm --top-n 4")
    ),
    *(
        Case(f"{PRESET} {protocol}", rows(roles), ROLES)
        for protocol, roles in {
            "leave-one-out": "12,0",
            "holdout --splits 1 --known 8 --unknown 4": "8,4",
            "study --splits 1 --known 2 --unknown 2": "4,4",
            "clean --known 3 --unknown 1": "6,2",
            "large-gallery --known 9 --unknown 3": "9,3",
            "pilot": "3,1",
        }.items()
    ),
    Case(
        f"{PRESET} own.toml",
        rows("3"),
        "select count(distinct split) from open_set_results where run = 'new'",
    ),
    Case(
        f"{VERIFY} --trials pairs --system theirs --p-target 0.05 --far 5%",
        rows("theirs,0.0,0.05,0.05"),
        f"select system, eer, p_target, target_far {RESULTS}",
    ),
    Case(
        f"{VERIFY} --system mfcc --corpus calls --backends cosine,plda,s-norm,as-norm "
        "--train others --top-n 4 --lda 4",
        rows("4,4"),
        f"select count(*) filter (eer < 0.4), count(distinct eer_threshold) {RESULTS}",
    ),
    Case(
        f"{VERIFY} --system mfcc,ltas --calibrate --fuse",
        rows("fusion", "ltas", "ltas.calibrated", "mfcc", "mfcc.calibrated"),
        SYSTEMS,
    ),
    Case(
        f"{FUSE} --development dev",
        rows("2"),
        "select count(distinct cllr) from verification_results where system = 'fusion'",
        f"{FUSE.replace('new', 'old')} && trials dev --corpus others",
    ),
    Case(
        f"{VERIFY} --system theirs --slices team",
        rows(r"\(mixed\)", "blue", "red"),
        "select value from verification_slices where run = 'new' and slice = 'team' order by all",
    ),
    Case(f"{VERIFY} --system ltas --seed 1", rows("1,2"), REDRAWN),
    Case("evaluate verification --system ltas --resamples 300", rows("1,2"), REDRAWN),
    # Each of the three late changes gives 1 s to the wrong speaker.
    Case(f"{SCORE} truth --name new", rows("late,3.0", "truth,0.0"), DER),
    Case(f"{SCORE} --uem start", rows("late,2.0"), DER),
    Case(f"{SCORE} --collar 1", rows("late,0.0"), DER),
    Case(
        "evaluate diarization --reference overlapping --system late --skip-overlap",
        rows("late,0.0"),
        DER,
        "ingest overlapping.rttm --as rttm",
    ),
    Case(
        DRAW,
        rows("36,60"),
        f"select count(*) filter (target), count(*) filter (not target) {PAIRS}",
    ),
    Case(f"{DRAW} --where \"language = 'ko'\"", rows("ko"), f"select distinct e.language {LABELS}"),
    Case(
        f"{DRAW} --same accent",
        TRUE,
        f"select bool_and(e.attributes['accent'] = t.attributes['accent']) {LABELS}",
    ),
    Case(
        f"{DRAW} --same-session", TRUE, f"select bool_or(target and e.session = t.session) {LABELS}"
    ),
    Case(
        f"{DRAW} --seed 1",
        TRUE,
        "select count(distinct (enroll, test)) > 96 from trials where trial_list <> 'pairs'",
        DRAW.replace("new", "old"),
    ),
    Case(
        "audit new=mfcc --corpus others --name labels --device cpu",
        "labels +audit +\\S* +.*new",
        "info",
    ),
    Case("power --far 2%", "2% +150"),
    Case("power leave-one-out --gap 7%", r"2 s +\w+, \w+ +7\.0 "),
]

CHOSEN = "--gallery default --model mfcc --seconds 2 --device cpu"
OTHER = "evaluate open-set --name other --corpus calls --models mfcc --enroll 1 --far 20%,60%"
PROMISED = "--run other --far 60% --promised"
DIARIZE = "diarize talk.wav --model mfcc --speech truth"
FOUND = "select count(distinct speaker), round(sum(end_s - start_s)) from turns where rttm = 'mfcc'"
MEETINGS = "meetings talk.wav --reference truth"
STRETCHES = (
    "select speaker, count(*) from segments where corpus = 'truth' group by all order by all"
)
PROVISIONAL = "select provisional from corpora where corpus = 'truth'"

SPEAK = [
    Case(
        "enroll carol carol.wav --model ltas --seconds 1 --gallery new --device cpu",
        "2 new windows of carol in gallery new",
    ),
    Case(
        "enroll alice carol.wav --replace",
        rows("carol.wav"),
        "select parse_filename(clip) from enrolments where speaker = 'alice'",
    ),
    Case(
        "enroll carol talk.wav --model mfcc --gallery new --run other",
        rows("4.0"),
        "select seconds from galleries where gallery = 'new'",
        f"{OTHER} --seconds 4",
    ),
    Case("enroll alice --remove", rows("bob"), "select speaker from enrolments"),
    *(
        case
        for verb, yes, no in [
            ("identify", "alice", "unknown"),
            ("verify alice", "accepted", "rejected"),
        ]
        for case in (
            Case(
                f"{verb} alice.wav --run leave-one-out --rule strict {CHOSEN} --format table",
                f"alice.wav +{yes} +alice +1.0000(?s:.*)Rule strict of run leave-one-out",
            ),
            Case(
                f"{verb} alice.wav",
                f"alice.wav +{yes} +alice +1.0000(?s:.*)Rule combined of run leave-one-out",
            ),
            Case(
                f"{verb} alice.wav {PROMISED}",
                r"(?s)FAR\sof\s60%.*FAR\sat\smost\s(60\.00|[1-5]?\d\.\d\d)%",
                given=f"{OTHER} --seconds 2",
            ),
            Case(
                f"{verb} alice.wav --threshold 0.5 --margin 0.9",
                f"alice.wav +{no} .*within the margin",
            ),
            Case(f"{verb} alice.wav --threshold 0.5 --format csv", "\nalice.wav,alice,"),
            Case(f"{verb} alice.wav --threshold 0.5 --format json", '"speaker": "alice"'),
        )
    ),
    Case(
        "rule holdout --rule grid --model ltas --seconds 4 --enroll 2 -o out.json",
        '(?s)(?=.*"grid")(?=.*"ltas")(?=.*"seconds": 4)(?=.*enroll": 2)',
        "<out.json",
        SPLIT,
    ),
    Case("rule leave-one-out --model mfcc --seconds 2 --gallery-size 5", '"gallery_size": 5'),
    Case("rule leave-one-out --gallery default", 'enroll": 1'),
    Case(
        "rule other --gallery default --far 60% --promised",
        r'(?s)(?=.*"promised": true)(?=.*"target_far": 0\.6)(?=.*"far_high": 0\.[0-5])',
        given=f"{OTHER} --seconds 2",
    ),
    Case(f"{DIARIZE} --speakers 2 --clustering agglomerative --device cpu", rows("2,24.0"), FOUND),
    Case(f"{DIARIZE} --speakers-from truth --clustering spectral", rows("2,24.0"), FOUND),
    Case(f"{DIARIZE} --max-speakers 2", rows("2,24.0"), FOUND),
    Case(f"{DIARIZE} --max-speakers 1", rows("1,24.0"), FOUND),
    Case(
        f"{DIARIZE} --threshold -1 --name new -o out.rttm",
        r"\ASPEAKER talk 1 0.0+ 24.0+ .*\n\Z",
        "<out.rttm",
    ),
    Case(
        f"{DIARIZE} --speakers 2 --run leave-one-out --gallery default --rule strict",
        "(?s)> alice <.*> bob <.*> alice <.*> bob <",
    ),
    Case(
        f"{DIARIZE} --speakers 2 {PROMISED} --seconds 2",
        "(?s)> alice <.*> bob <.*> alice <.*> bob <",
        given=f"{OTHER} --seconds 2",
    ),
    Case(f"{DIARIZE} --tune truth --uem start", r"DER on these recordings: [0-4]\.\d\d%"),
    *(
        Case(
            f"diarize real.wav --model mfcc --speakers 1 --pause {pause}",
            rf"\A(SPEAKER real .*\n){{{turns}}}\Z",
            make=real_speech,
            toolkit=True,
        )
        for pause, turns in [(2, 2), (9, 1)]
    ),
    Case(
        "diarize real.wav --pipeline pipeline --speakers 1",
        r"\A(SPEAKER real .*\n){2}\Z",
        make=pyannote_folder,
        toolkit=True,
    ),
    Case(f"{MEETINGS} --name new --uem start", "new: 2 speakers, 2 sessions, 2 segments"),
    Case(f"{MEETINGS} --labels global", rows("alice,2", "bob,2"), STRETCHES),
    Case(f"{MEETINGS} --labels per-recording", rows("talk/alice,2", "talk/bob,2"), STRETCHES),
    Case(f"{MEETINGS} --provisional", TRUE, PROVISIONAL),
    Case(f"{MEETINGS} --no-provisional", rows("false"), PROVISIONAL, f"{MEETINGS} --provisional"),
]

FORMATS = {
    "text": ("txt", "\nVerdict\n"),
    "html": ("html", "<h\\d[^>]*>Verdict<"),
    "markdown": ("md", "# Verdict\n"),
    "latex": ("tex", r"section\*?\{Verdict\}"),
    "csv": ("csv", "\nleave-one-out,2.0,4,mfcc,strict,"),
    "json": ("json", '"name": "results"'),
}
COUNT = "sql 'select count(*) as n from segments'"
PAIR = "s1_1_0 s1_2_0"
THEIRS = "write scores theirs --trials pairs -o"


def _file(name, columns="count(*)"):
    return f"sql \"select {columns} from '{name}'\" --allow {name} --format csv"


WRITE = [
    *(Case(f"report leave-one-out --format {kind}", text) for kind, (_, text) in FORMATS.items()),
    *(
        Case(f"report leave-one-out -o out.{end}", text, f"<out.{end}")
        for end, text in FORMATS.values()
    ),
    Case("report leave-one-out --language ko", "결론"),
    Case(
        "report leave-one-out --table models --format csv",
        r"\A(?!.*dir).*model.*\n.*mfcc.*\n.*ltas.*\n\Z",
    ),
    Case("report leave-one-out --template own.j2 --language en", r"\Aleave-one-out in en\n\Z"),
    Case(f"{COUNT} --format table", r"n\n[-─]*\n?280\n"),
    Case(f"{COUNT} --format csv", rows("280")),
    Case(f"{COUNT} --format json", r'"n": ?280'),
    Case(f"{COUNT} --format parquet -o out.parquet", rows("280"), _file("out.parquet", "n")),
    Case(_file("list.csv"), rows("6")),
    Case("sql 'create table mine as select 7' --write", rows("7"), "from mine"),
    Case("write trials pairs -o out --format kaldi", f"(?m)^{PAIR} target$", "<out"),
    Case("write trials pairs -o out --format voxceleb", f"(?m)^1 {PAIR}$", "<out"),
    Case(
        "write trials joint -o out --enrolments beside",
        r"\Aone s1_1_0 s1_1_4\n\Z",
        "<beside",
        "ingest joint.txt --as trials --enrolments spk2utt",
    ),
    Case(f"{THEIRS} out --format kaldi", f"(?m)^{PAIR} 2.5$", "<out"),
    Case(f"{THEIRS} out --format voxsrc", f"(?m)^2.5 {PAIR}$", "<out"),
    Case(
        "write scores mfcc --run checked -o out --format wespeaker",
        rf"(?m)^{PAIR} 0\.\d+ target$",
        "<out",
    ),
    *(
        Case(f"{verb} out.{end}", rows("180"), _file(f"out.{end}"))
        for verb in ("write trials pairs -o", THEIRS)
        for end in ("csv", "parquet")
    ),
    Case("write trials pairs -o out.gz", f"(?m)^{PAIR} target$", "<out.gz"),
    Case(f"{THEIRS} out.gz", f"(?m)^{PAIR} 2.5$", "<out.gz"),
    *(
        Case(
            f"write embeddings mfcc --corpus others --seconds whole -o {out}",
            "112 vectors",
            f"ingest {back} --as embeddings --name back",
        )
        for out, back in [
            ("out.ark --scp out.scp --utt2spk beside", "out.scp --utt2spk beside"),
            ("out.npz", "out.npz"),
            ("out.parquet", "out.parquet"),
        ]
    ),
]

RUNS = "select run from runs order by all"
OUT = "sql --db out.duckdb --format csv"

FIXED = "select kind, segment, speaker, other_speaker, note from corrections"
OF_CLIP = "select speaker from segments where name = 's1_1_0'"

MANAGE = [
    Case("fix relabel s1_1_0 s2 --corpus calls", rows("s2"), OF_CLIP),
    Case("fix relabel s1_1_0 x --new --note why", rows("relabel,s1_1_0,s1,x,why"), FIXED),
    Case("fix merge s1 s2 --corpus calls --note why", rows("s2"), OF_CLIP),
    Case("fix exclude s1_1_0 --corpus calls --note why", rows(), OF_CLIP),
    Case("fix confirm s1_1_0 --corpus calls --note why", rows("confirm,s1_1_0,s1,,why"), FIXED),
    Case("fix confirm --speakers s1 s2", rows("confirm,,s1,s2,"), FIXED),
    Case("fix list --corpus calls", "1 +calls +merge +s1 +s2 +applied", given="fix merge s1 s2"),
    Case("fix undo 1", rows("s1"), OF_CLIP, "fix merge s1 s2 && fix merge s3 s4"),
    *(
        Case(
            f"write manifest --corpus others -o out.{end}",
            "7 speakers.* 112 segments",
            f"ingest out.{end} --db out.duckdb",
            "fix merge s13 s14",
        )
        for end in ("csv", "parquet")
    ),
    Case("info", "calls +12 +168 (?s:.*)default +mfcc +2.0 +2 +2 +alice, bob"),
    Case("drop run leave-one-out", rows("checked"), RUNS),
    Case("drop run checked", rows("leave-one-out"), RUNS),
    Case("drop model ltas --with-runs", rows("mfcc"), "select distinct model from embeddings"),
    Case("drop corpus others", rows("calls"), "select distinct corpus from segments"),
    Case(
        "drop speaker s13 --corpus others",
        rows("19"),
        "select count(distinct speaker) from segments",
    ),
    Case("drop trials pairs --with-runs", "Trials: none", "info"),
    Case(
        "drop scores theirs --trials pairs --with-runs",
        rows("0"),
        "select count(*) from trial_scores",
    ),
    Case("drop rttm late", rows("truth"), "select distinct rttm from turns"),
    Case("drop uem start", rows("0"), "select count(*) from uem_regions"),
    Case("drop gallery default", "Galleries: none", "info"),
    Case(
        "drop condition telephone --with-runs", rows("0"), "select count(*) from degraded_windows"
    ),
    Case("export out.duckdb --run leave-one-out", rows("leave-one-out"), f"{OUT} '{RUNS}'"),
    Case(
        "export out.duckdb --no-embeddings --overwrite",
        rows("0"),
        f"{OUT} 'select count(*) from embeddings'",
        "export out.duckdb",
    ),
    Case(
        "export out.duckdb --anonymize",
        rows("20"),
        f"{OUT} \"select count(distinct speaker) from segments where speaker like 'speaker-%'\"",
    ),
    Case("export out --parquet", rows("280"), _file("out/segments.parquet")),
    Case("merge out.duckdb", rows("a", "b", "c"), SPEAKERS, "ingest small --db out.duckdb"),
    Case(
        "merge out.duckdb --keep-labels",
        rows("0"),
        "select count(*) from segments where corpus = 'small' and attributes['gender'] = 'm'",
        "ingest small && ingest small --speakers genders.csv --db out.duckdb",
    ),
    Case("check --audio", "whole, and its audio is as it was"),
    Case("check --repair", TRUE, "select md5('') <> 'same'", make=shadow_a_function),
    Case(
        "relocate moved --corpus small",
        rows("6"),
        "select count(*) from segments where path like '%moved%'",
        "ingest small",
    ),
    Case(
        "demo out --db out.duckdb", rows("leave-one-out"), f"{OUT} '{RUNS}'", make=shrink_the_demo
    ),
    Case("--db out.duckdb ingest small", rows("6"), f"{OUT} 'select count(*) from segments'"),
    Case(
        "explore --port 0 --no-browser",
        r"(?s)\Ahttp://127\.0\.0\.1:\d+/[\w-]{32}/\n.*<h1>Runs</h1>.*>checked</a>",
        make=visit_the_explorer,
    ),
    Case("--version", r"version \d+\.\d+"),
]

TWICE = "diff leave-one-out leave-one-out"
MODELS = f"{TWICE} --model mfcc,ltas"
DIFF = [
    Case("diff checked checked --rule far --format text", r"rule far\n(?s:.*)No flips"),
    Case(f"{TWICE} --seconds 4 --rule strict -o out.txt", "4 s.*rule strict", "<out.txt"),
    Case(f"{MODELS} --table figures --format csv", "\nmfcc,ltas,mfcc -> ltas,dir,"),
    Case(
        f"{MODELS} --table counts -o out.json", '"role": "stranger", "shared": [1-9]', "<out.json"
    ),
    Case(f"{MODELS} --table changes --format json", r"\A\[\n\]\n\Z"),
    Case(f"{MODELS} --table flips -o out.csv", r"\Aflip,role,", "<out.csv"),
]

CASES = [*INGEST, *EMBED, *EVALUATE, *SPEAK, *WRITE, *DIFF, *MANAGE]
