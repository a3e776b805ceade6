"""Anonymized results, as somebody sees them who has the same audio and the same model."""

import json
import re
from collections import Counter

import given_support
import numpy as np
import pytest
import sharing_support as support
from sharing_support import CORPUS, SPEAKERS, dump

from evalstore import EvalstoreError, Store
from evalstore.etl.sharing.aliases import Aliases
from evalstore.etl.windows import plan_windows
from evalstore.schema import contents, vectors

BARE = {"anonymize": True, "no_embeddings": True}
PRIVATE = [*SPEAKERS, CORPUS, "privatefolder", "tuesdayvisit", "wardroom", "boardmeeting"]
PRIVATE += ["utterance.wav", "bands_model", '"room"', "'room'", " room "]
OF_PEOPLE = {"errors", "error_sources", "look_alikes", "top1_by_speaker", "recordings"}
OF_PEOPLE |= {"suspect_segments", "similar_speakers", "duplicates"}
OF_PEOPLE_OR_GROUPS = {*OF_PEOPLE, "slices", "groups"}

# What can be told of each speaker. One whose value nobody shares is identified.
WAYS = {
    "durations": "select speaker, list_sort(list(round(end_s - start_s, 3))) from segments",
    "samples": "select speaker, list_sort(list(round(duration_s * sample_rate))) "
    "from segments join recordings using (recording)",
    "offsets": "select speaker, list_sort(list(start_s)) from windows",
    "counts": "select speaker, (count(distinct name), count(distinct s.session), "
    "count(distinct window_id)) from segments as s join windows using (speaker)",
    "labels": "select speaker, list_sort(list(distinct (language, attributes['gender'], format, "
    "sample_rate))) from segments join recordings using (recording)",
    "roles": "select speaker, list_sort(list((language, part, enrolled))) from run_speakers "
    "where split = 0",
    "scores": "select speaker, round(max(scores[1]), 6) from probe_scores "
    "join run_speakers using (run, speaker_no)",
    "errors": "select speaker, list_sort(list((model, kind, errors))) from error_sources",
    "slices": "select value as speaker, list_sort(list(estimate)) from run_breakdowns "
    "where breakdown = 'slice' and speakers = 1",
    "turns": "select speaker, list_sort(list((start_s, end_s))) from (select speaker, start_s, "
    "end_s from turns union all select speaker, start_s, end_s from diarization_turns)",
    "trials": "select enroll_speaker as speaker, count(*) from trials",
    "trial scores": "select enroll_speaker as speaker, max(score) from trial_scores "
    "join (select trial_list, trial_no, enroll_speaker from trials) using (trial_list, trial_no)",
}


def identified(copy, public, way):
    sql = f"select #2::varchar from ({WAYS[way]} group by 1) where #1 is not null"
    seen, known = (Counter(column(each, sql)) for each in (copy, public))
    return sum(count == known[value] == 1 for value, count in seen.items())


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A run of every kind."""
    folder = tmp_path_factory.mktemp("privatefolder")
    store = support.copy_of(support.made_once(support.rich, tmp_path_factory), folder / "s.duckdb")
    store.evaluate_open_set("closed", protocol="pilot", seconds=1, enroll=2, probes=4)
    store.gate("bands", against="mfcc", margin="50%", group=["room", "gender"], name="gated")
    lists = given_support.write(folder / "small")
    lists.ingest(store)
    store.evaluate_open_set(**lists.files, far=0.05)
    return store


@pytest.fixture(scope="module")
def bare(rich, tmp_path_factory):
    return Store(rich.export(tmp_path_factory.mktemp("out") / "bare.duckdb", **BARE))


def runs_of(store):
    return column(store, "select run from runs order by created_at")


def test_the_public_corpus_identifies_nobody(store, shared_data, tmp_path):
    store.ingest(shared_data / "speech/manifest.csv")
    with store.db.write() as con:
        plan_windows(con, ["speech"], [2.0])
        ids, owners = con.sql("select window_id, speaker from windows").to_arrow_table().columns
        random, (_, numbers) = (
            np.random.default_rng(0),
            np.unique(owners.to_pylist(), return_inverse=True),
        )
        voices = random.normal(size=(373, 16))[numbers] + random.normal(size=(len(ids), 16))
        con.execute("insert into models (model, fingerprint, dim) values ('public', 'f', 16)")
        vectors.require_table(con, "embeddings_16")
        vectors.append(con, "public", np.array(ids), voices.astype(np.float32))
    store.evaluate_open_set(enroll=4, slices=["age", "language"])
    copy = Store(store.export(tmp_path / "copy.duckdb", **BARE))
    for way, least in {"durations": 300, "samples": 300, "offsets": 100, "scores": 370}.items():
        assert identified(store, store, way) >= least
    # Chance names one of the 373.
    assert {way: n for way in WAYS if (n := identified(copy, store, way)) > 1} == {}


def test_turns_trials_and_the_order_of_rows_identify_nobody(rich, bare):
    for way in ("turns", "trials", "trial scores", "errors"):
        assert identified(rich, rich, way) > 1
    assert [way for way in WAYS if identified(bare, rich, way)] == []
    with bare.db.read() as con:
        tables = contents.contents(con)
    personal = ("speaker", "session", "segment", "file", "path", "utterance", "window", "labels")
    for name, rows in dump(bare.path).items():
        fields = [f for kind in personal if name in tables for f in tables[name].of_kind(kind)]
        for field in fields if rows else ():
            assert set(column(bare, f"select {field} from {name}")) <= {None, "withheld"}


def figures(value):
    """All but the text."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [number for each in inner for number in figures(each)]
    return [] if value is None or isinstance(value, str) else [round(value, 12)]


def test_every_kind_of_run_keeps_its_figures_and_stays_current(rich, bare):
    bare.check()
    assert len(column(bare, "from current_runs")) == len(runs_of(rich)) == 8
    before, after = (
        json.loads(each.report(*runs_of(each), format="json")) for each in (rich, bare)
    )
    assert figures(after["verdicts"]) == figures(before["verdicts"]) != []
    kept, given = (
        [(t["name"], figures(t["rows"])) for t in each["tables"] if t["name"] not in skipped]
        for each in (before, after)
        for skipped in [{*OF_PEOPLE_OR_GROUPS, "checks", "fairness"}]
    )
    assert given == kept
    assert not OF_PEOPLE & {table["name"] for table in after["tables"]}
    assert {"top1", "overlap", "speakers_for_far"} <= set(dict(given))
    numbers = [set(re.findall(r"[\d.]+%", " ".join(each["text"]))) for each in (before, after)]
    assert numbers[1] <= numbers[0]
    assert sum("was trained on LibriSpeech" in text for text in after["text"]) > 0
    for table in after["tables"]:
        if "run_answers" in table["sql"]:
            assert len(bare.sql(table["sql"])) == len(table["rows"])


def test_charts_are_the_same(rich, bare):
    pages = [each.report(*runs_of(each)[:2], format="latex") for each in (rich, bare)]
    before, after = (re.findall(r"(?s)\\begin\{axis\}.*?\\end\{axis\}", page) for page in pages)
    assert len(before) > 10
    assert after == before


@pytest.mark.parametrize(
    "relation",
    ["verdicts", "leading_group", "open_set_summary", "operating_points", "comparisons"],
)
def test_the_headline_queries_have_the_same_answers(rich, bare, relation):
    sql = f"select * exclude (run) from {relation} order by all"
    assert bare.sql(sql).to_pylist() == rich.sql(sql).to_pylist() != []


def test_small_groups_go_and_the_report_says_so(rich, bare):
    sql = "select distinct slice from slice_results where run = 'leave-one-out'"
    assert sorted(column(rich, sql)) == ["gender", "room", "session"]
    assert column(bare, sql) == ["gender"]
    assert "would single people out: 5." in " ".join(bare.report("leave-one-out").split())
    sql = "select loss is null from gate_checks where breakdown = 'slice' order by units"
    assert column(bare, sql) == [True] * 6 + [False] * 4


def test_no_group_can_be_had_as_the_rest_of_the_whole(rich, store):
    support.copy_of(rich, store.path)
    sizes = "case value when 'wardroom0' then 2 when 'wardroom1' then 6 else 9 end"
    store.sql(f"update run_breakdowns set speakers = {sizes} where dimension = 'room'", write=True)
    rows = store.report("leave-one-out", anonymize=True).tables["slices"].to_pylist()
    assert {row["known_speakers"] for row in rows if row["slice"].startswith("column-")} == {9}


@pytest.mark.parametrize("format", ["html", "csv", "json"])
def test_an_anonymized_report_names_nobody(rich, format):
    runs = runs_of(rich)[1:2] if format == "html" else runs_of(rich)
    text = rich.report(*runs, format=format, full=True, anonymize=True)
    hosts = column(rich, "select hardware from embed_jobs")
    assert [word for word in [*PRIVATE, *hosts, "person0"] if word in text] == []


def test_a_template_and_the_lazy_tables_see_no_more(rich, tmp_path):
    (own := tmp_path / "own.j2").write_text(
        '{{ others }} {{ query("from segments") }} {{ query("from run_speakers") }} '
        '{{ query("from runs") }}'
    )
    assert "Quillon" in rich.report(runs_of(rich)[0], template=own)
    report = rich.report(runs_of(rich)[0], template=own, anonymize=True)
    text = report + str({name: rows.to_pylist() for name, rows in report.tables.items()})
    assert [word for word in PRIVATE if word in text] == []
    own.write_text(f"""{{{{ query("from read_text('{own}')") }}}}""")
    with pytest.raises(EvalstoreError, match="Permission"):
        rich.report("turns", template=own, anonymize=True)


def test_an_anonymized_diff_and_gate_name_nobody(rich, store):
    support.copy_of(rich, store.path)
    store.fix_merge("Oxblood", "Umberto", corpus=CORPUS)
    store.embed("mfcc", corpus=CORPUS, **support.PLAN)
    options = {"models": "mfcc", "corpus": CORPUS, "where": "speaker <> 'Zanzibar'"}
    store.evaluate_open_set("Oxblood-merged", far=0.1, **options)
    plain, hidden = (
        store.diff("leave-one-out", "Oxblood-merged", model="mfcc", anonymize=each)
        for each in (False, True)
    )
    assert "Oxblood" in str(plain.changes)
    assert hidden.figures == plain.figures
    gate = store.gate("bands", against="mfcc", corpus=CORPUS, group="room", anonymize=True)
    text = f"{hidden} {hidden.changes.to_pylist()} {hidden.flips.to_pylist()} {gate} {gate.checks}"
    assert [word for word in PRIVATE if word in text] == []
    stale = Store(store.export(store.path.with_name("stale.duckdb"), run="leave-one-out", **BARE))
    assert column(stale, "select change from run_changes") == ["has other labels"]
    assert "out of date" in stale.report()


def test_what_needs_more_than_results_says_so(rich, bare, store, cli, tmp_path):
    support.copy_of(bare, store.path)
    for line in (
        "diff verify verify",
        "evaluate verification --trials pairs",
        "evaluate diarization --reference truth --system guess",
        f"write trials small -o {tmp_path}/t.txt",
        f"write scores mfcc -o {tmp_path}/t.txt",
    ):
        assert "This copy has the results" in cli(*line.split(), ok=False).stderr
    with pytest.raises(EvalstoreError, match="nothing to merge"):
        rich.merge(bare.path)
    with pytest.raises(EvalstoreError, match="no errors to explore"):
        store.explore(no_browser=True).close()
    cli("info")
    again = Store(store.export(tmp_path / "again.duckdb", **BARE))
    assert again.report().count("%") == store.report().count("%") > 0
    assert runs_of(store) == runs_of(bare)


def test_columns_get_stand_ins_which_the_sender_is_told(rich, tmp_path, caplog):
    copy = Store(rich.export(tmp_path / "copy.duckdb", run="leave-one-out", anonymize=True))
    [alias] = re.findall(r"(column-\w+) is 'room'", caplog.text)
    assert "room" not in str(dump(copy.path))
    assert alias in column(copy, "select slice from slice_results")
    assert alias in column(copy, "select settings ->> '$.slices[*]' from runs")[0]
    assert len(column(copy, f"select distinct attributes['{alias}'] from segments")) == 3


def test_a_models_other_names_are_renamed_with_it():
    aliases = Aliases(["Quillon", "diagnosis"])
    for ending in ("+as-norm", "@100", "@100 (random weights)+plda+calibrated"):
        assert (
            aliases.of("name", f"by-Quillon{ending}") == aliases.of("name", "by-Quillon") + ending
        )
        assert aliases.of("name", f"ecapa{ending}") == f"ecapa{ending}"
    assert re.fullmatch(r"name-\w{8}", aliases.of("name", "by-diagnosis"))


@pytest.mark.parametrize("options", [{"anonymize": True}, BARE])
def test_data_that_is_called_after_its_file_gets_a_stand_in(tmp_path, options):
    trials = [(f"a{n}", f"b{n}", n % 2) for n in range(20)]
    turns = "SPEAKER call 1 0 {} <NA> <NA> ann <NA> <NA>\n"
    files = {
        "aphasia.txt": ("trials", "".join(f"{a} {b} {same}\n" for a, b, same in trials)),
        "resnet.txt": ("scores", "".join(f"{a} {b} {same}.5\n" for a, b, same in trials)),
        "dementia.rttm": ("rttm", turns.format(9)),
        "hospice.uem": ("uem", "call 1 0 9\n"),
        "clustering.rttm": ("rttm", turns.format(8)),
    }
    store = Store(tmp_path / "store.duckdb")
    for name, (kind, text) in files.items():
        (tmp_path / name).write_text(text)
        store.ingest(tmp_path / name, as_=kind)
    runs = [store.evaluate("verification")]
    runs += [
        store.evaluate("diarization", reference="dementia", system="clustering", uem="hospice")
    ]
    store.ingest(tmp_path / "aphasia.txt", as_="trials", name="typed")
    store.ingest(tmp_path / "resnet.txt", as_="scores", name="resnet", trials="typed")
    store.evaluate("verification", trials="typed")
    copy = Store(store.export(tmp_path / "copy.duckdb", **options))
    shown = str(dump(copy.path)) + "".join(store.report(run, anonymize=True) for run in runs)
    names = ["aphasia", "dementia", "hospice", "resnet", "clustering", "typed"]
    assert [name for name in names if name in shown] == ["resnet", "clustering", "typed"]
