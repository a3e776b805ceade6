"""What a copy holds, and what it must not."""

import json
import os
import re
import subprocess
import sys
import venv

import duckdb
import generated
import pytest
import sharing_support as support
from sharing_support import CORPUS, SPEAKERS, dump

from evalstore import EvalstoreError, Store
from evalstore.schema import contents


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    return support.made_once(support.rich, tmp_path_factory)


@pytest.fixture(scope="module")
def anonymous(rich, tmp_path_factory):
    return Store(rich.export(tmp_path_factory.mktemp("out") / "a.duckdb", anonymize=True))


@pytest.fixture(scope="module")
def report(rich):
    return rich.report(format="markdown")


def column(store, sql):
    return store.sql(sql).column(0).to_pylist()


def test_every_table_and_column_is_declared(rich):
    with rich.db.read() as con:
        tables = contents.contents(con)
    own = {"store_info", "migrations", "source_files", "erasures", "stale_bytes"}
    assert set(dump(rich.path)) - set(tables) == own
    for table in tables.values():
        assert table.key or tables[table.owner].key, table.name
        assert {*table.key, *table.agree} <= set(table.columns), table.name


@pytest.mark.parametrize(("section", "name"), [("tables", "turns"), ("columns", "session")])
def test_what_is_undeclared_stops_an_export(rich, monkeypatch, tmp_path, section, name):
    known = contents.declared()["tables"] if section == "tables" else contents.kinds(section)
    monkeypatch.delitem(known, name)
    with pytest.raises(EvalstoreError, match=f"{name} is not declared"):
        rich.export(tmp_path / "out.duckdb", anonymize=True)
    assert not list(tmp_path.iterdir())


def test_a_plain_copy_is_the_same_store_with_the_users_own_tables(
    rich, report, store, cli, tmp_path
):
    support.copy_of(rich, store.path)
    store.sql("create table mine as select 7 as x; create view seen as from mine", write=True)
    cli("export", tmp_path / "out.duckdb")
    assert dump(tmp_path / "out.duckdb") == dump(store.path)
    assert Store(tmp_path / "out.duckdb").report(format="markdown") == report
    assert "'mine'" in cli("export", tmp_path / "less.duckdb", "--no-embeddings").stderr
    assert "mine" not in dump(tmp_path / "less.duckdb")
    assert {path.suffix for path in tmp_path.iterdir()} == {".duckdb"}


def test_without_embeddings_no_vector_is_left_and_the_report_is_the_same(
    rich, report, tmp_path, monkeypatch
):
    rich = support.uncompressed(rich, tmp_path / "source.duckdb", monkeypatch)
    copy = Store(rich.export(tmp_path / "out.duckdb", no_embeddings=True))
    pieces, source = support.vector_bytes(rich), rich.path.read_bytes()
    assert all(piece in source for piece in pieces[::20]), "the search cannot find vectors"
    content = copy.path.read_bytes()
    assert not any(piece in content for piece in pieces[::5])
    voices = column(copy, "select table_name from duckdb_columns() where column_name = 'vector'")
    assert {"embeddings", "enrolments"} <= set(voices)
    assert not any(len(copy.sql(f"from {name}")) for name in (*voices, "centroids"))
    assert copy.report(format="markdown") == report
    assert column(copy, "select run from runs") == column(rich, "select run from runs")


def test_an_anonymized_copy_has_no_name_path_host_or_hash(rich, tmp_path, monkeypatch):
    rich = support.uncompressed(rich, tmp_path / "source.duckdb", monkeypatch)
    anonymous = Store(rich.export(tmp_path / "out.duckdb", anonymize=True))
    secrets = [*SPEAKERS, CORPUS, "privatefolder", "tuesdayvisit", "wardroom", "boardmeeting"]
    secrets += ["utterance.wav", "lostrecording", "bands_model"]
    for sql in (
        "select hardware from embed_jobs",
        "select recording from recordings",
        "select digest from rttms union all select trials_sha256 from trial_lists",
        "select window_id::varchar from embeddings limit 50",
    ):
        secrets += column(rich, sql)
    # Numbers are no text in the bytes, so the rows are searched as well.
    before, after = (str(dump(each.path)) for each in (rich, anonymous))
    content = anonymous.path.read_bytes()
    for secret in secrets:
        assert secret in before
        assert secret not in after
        assert secret.encode() not in content


def test_sources_of_errors_name_the_stand_ins_of_the_same_speakers(rich, anonymous):
    # A speaker is known here by their scores.
    sql = (
        "with known as (select run, corpus, speaker, max(scores[1]) as score from probe_scores "
        "join run_speakers using (run, speaker_no) group by all) "
        "select (model, kind, position, errors, one.score, two.score) from error_sources as e "
        "join known as one using (run, corpus, speaker) left join known as two "
        "on (two.run, two.corpus, two.speaker) = (e.run, other_corpus, other_speaker) order by all"
    )
    assert column(rich, "select count(other_speaker) > 0 from error_sources") == [True]
    assert len(column(rich, sql)) == len(rich.sql("from error_sources"))
    assert column(anonymous, sql) == column(rich, sql)


def test_stand_ins_follow_neither_the_names_nor_their_order(rich, anonymous, tmp_path):
    again = Store(rich.export(tmp_path / "again.duckdb", anonymize=True, no_embeddings=True))
    names = "select speaker from segments"
    assert not set(column(again, names)) & set(column(anonymous, names))
    # A speaker is known here by their scores.
    for order in ("speaker_no", "min(rowid)"):
        sql = (
            "select max(scores[1]) from probe_scores where run = 'leave-one-out' "
            f"group by speaker_no order by {order}"
        )
        assert column(anonymous, sql) != column(rich, sql)
        assert sorted(column(anonymous, sql)) == sorted(column(rich, sql))
    scores = "select score from imported_scores order by trial_no"
    assert column(anonymous, scores) != column(rich, scores)
    assert column(anonymous, "select distinct split from run_speakers") == [0]


@pytest.mark.parametrize(
    "sql",
    [
        "select * exclude (run) from open_set_summary",
        "select * exclude (run) from open_set_rates where split = 0",
        "select * exclude (run) from robustness_results",
        "select * exclude (run) from session_results",
        "from operating_points",
        "select * exclude (run) from comparisons",
        "select * exclude (run) from leading_group",
        "select * exclude (corpus, speaker, other_corpus, other_speaker) from error_sources",
        "select * exclude (run, dimension) from run_breakdowns where breakdown <> 'slice'",
        "select finding, estimate, low, high from run_breakdowns",
        "select metric, model, rule, speakers, rate from slice_results",
        "select value from slice_results where slice = 'gender'",
        "select system, eer, min_dcf from verification_results",
        "select system, target, score from trial_scores",
        "from diarization_results",
        "select model, dataset, segments from training_overlap",
        "select kind from runs semi join current_runs using (run)",
    ],
)
def test_anonymizing_changes_no_figure(rich, anonymous, sql):
    before, after = (sorted(map(str, s.sql(sql).to_pylist())) for s in (rich, anonymous))
    assert before
    assert after == before


def test_an_anonymized_copy_reports_and_evaluates(anonymous, report, store):
    support.copy_of(anonymous, store.path)
    percentages = [
        re.findall(r"[\d.]+%", text) for text in (store.report(format="markdown"), report)
    ]
    assert set(percentages[0]) == set(percentages[1])
    store.evaluate_open_set("again", far=0.1)
    store.evaluate_verification("verify-again", system=["mfcc"], resamples=100)
    sql = "select eer from verification_results where model = 'mfcc'"
    assert len(set(column(store, sql))) == 1
    store.check()


def test_chosen_runs_come_with_what_they_rest_on_and_nothing_else(rich, tmp_path):
    one = Store(rich.export(tmp_path / "one.duckdb", run="not-Quillon"))
    assert one.report(full=True) == rich.report("not-Quillon", full=True)
    filled = {table for table, rows in dump(one.path).items() if rows}
    assert not filled & {"turns", "trial_pairs", "enrolments", "verification_results"}
    assert column(one, "select distinct model from embeddings") == ["mfcc"]
    assert b"bands" not in one.path.read_bytes()
    two = Store(rich.export(tmp_path / "two.duckdb", run=["turns", "verify"]))
    assert two.report("turns", "verify", full=True) == rich.report("turns", "verify", full=True)


def test_parquet_holds_every_table(rich, tmp_path):
    folder = rich.export(tmp_path / "tables", parquet=True)
    for table, rows in dump(rich.path).items():
        assert len(duckdb.read_parquet(str(folder / f"{table}.parquet"))) == len(rows)
    with pytest.raises(EvalstoreError, match="new or empty folder"):
        rich.export(folder, parquet=True, overwrite=True)


def test_an_export_overwrites_nothing_unasked(rich, tmp_path):
    (taken := tmp_path / "taken.duckdb").write_text("mine")
    for path, options, message in [
        (taken, {}, "--overwrite"),
        (rich.path, {"overwrite": True}, "the store itself"),
        (taken, {"overwrite": True, "run": "nope"}, "no run named"),
    ]:
        with pytest.raises(EvalstoreError, match=message):
            rich.export(path, **options)
    assert taken.read_text() == "mine"
    Store(rich.export(taken, overwrite=True)).check()


@pytest.mark.slow
def test_duckdb_1_4_alone_reads_every_relation(rich, anonymous, tmp_path):
    venv.create(tmp_path / "old")
    python = tmp_path / "old" / ("Scripts" if os.name == "nt" else "bin") / "python"
    install = ["pip", "--python", python, "install", "--quiet", "duckdb==1.4.*"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    script = (
        f"import duckdb, json, sys; con = duckdb.connect(sys.argv[1], True, {support.OFFLINE});"
        "names = con.sql('select distinct schema_name, table_name from duckdb_columns() "
        "where not internal').fetchall();"
        "counts = {n: len(con.sql(f'from {s}.{n}').fetchall()) for s, n in names};"
        "print(json.dumps([duckdb.__version__, counts]))"
    )
    for path in (rich.export(tmp_path / "out.duckdb"), anonymous.path):
        (old, counts), (_, expected) = (
            json.loads(subprocess.check_output([each, "-I", "-c", script, path]))
            for each in (python, sys.executable)
        )
        assert old.startswith("1.4.")
        assert counts == expected
        assert all(counts[view] for view in ("centroids", "threshold_sweep", "trial_scores"))
        assert counts["current_runs"] == counts["runs"] == 5


def test_an_anonymized_copy_misstates_no_source_and_keeps_its_own_words(anonymous, store, tmp_path):
    with pytest.raises(EvalstoreError, match="is anonymized"):
        anonymous.embed("ltas")
    assert "evalstore diarize" not in anonymous.report("turns", table="sets")
    generated.fill(store, ["known", "unknown", *"abcd"], {"model": 1}, name="corpus")
    store.evaluate_open_set()
    copy = Store(store.export(tmp_path / "copy.duckdb", anonymize=True))
    sql = "select (json_keys(settings), settings -> 'slices') from runs"
    assert column(copy, sql) == column(store, sql)


def test_no_report_tells_where_the_files_lie(rich):
    runs = column(rich, "select run from runs")
    for format in ("markdown", "json"):
        assert "privatefolder" not in rich.report(*runs, format=format)
