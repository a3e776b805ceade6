"""The corpora among the shared cases, run as their README gives them."""

import shlex

import pytest

SPEAKERS = "select speaker, count(*) from segments group by 1 order by 1"
GENDERS = "select speaker, attributes['gender'] from segments order by 1"
VCTK = (
    "select speaker, attributes['age'], attributes['gender'], attributes['accents'], "
    "attributes['region'] from segments order by 1"
)
VCTK_ROWS = "p971,23,F,Northish,Upper Valley p972,31,M,Southish,Coast p973,26,F,Westish,"
SESSIONS = "select speaker, session from segments order by all"
SESSION_ROWS = "ann,v1 ann,v2 bob,v1 bob,v2 cy,v1 cy,v2"

CASES = [
    ("01", "ingest validated.tsv", SPEAKERS, "aaa1,1 bbb2,1"),
    ("01", "ingest m4a", SPEAKERS, "ann,1 bob,1"),
    ("01", "ingest webm", SPEAKERS, "ann,1 bob,1"),
    ("13", "ingest shard-000000.tar", SPEAKERS, "ann,1 bob,1 cy,1"),
    (
        "14",
        "ingest test-00000-of-00001.parquet",
        "select count(distinct speaker), count(*) from segments",
        "3,3",
    ),
    ("15", "ingest mixed", SPEAKERS, "ann,2 bob,3"),
    (
        "16",
        "ingest trials.txt --as trials --speakers speakers.csv && ingest scores.txt --as scores"
        " && evaluate verification",
        "select distinct slice from verification_slices",
        "gender",
    ),
    ("17", "ingest audio --speakers SPEAKERS.TXT", GENDERS, "71,F 72,M 73,F"),
    ("18", "ingest wav48 --speakers speaker-info-092.txt", VCTK, VCTK_ROWS),
    ("18", "ingest wav48 --speakers speaker-info.txt", VCTK, VCTK_ROWS),
    ("19", "ingest train_list.txt", SESSIONS, SESSION_ROWS),
    ("19", "ingest iden_split.txt", SESSIONS, SESSION_ROWS),
    ("21", "ingest eval --layout */{speaker}-*", SPEAKERS, "id09900,2 id09901,2 id09902,2"),
    ("25", "ingest audio --speakers floats.csv", GENDERS, "71,f 72,m 73,f"),
]


@pytest.fixture
def enter(shared_data, monkeypatch):
    return lambda number: monkeypatch.chdir(next((shared_data / "cases").glob(f"{number}-*")))


@pytest.mark.parametrize(("number", "lines", "query", "right"), CASES, ids=[c[0] for c in CASES])
def test_a_case_gives_its_right_result(cli, enter, number, lines, query, right):
    enter(number)
    for line in lines.split(" && "):
        cli(*shlex.split(line))
    assert " ".join(cli("sql", "--format", "csv", query).stdout.splitlines()[1:]) == right


def test_enroll_and_test_stop_with_the_layout(cli, enter):
    enter("21")
    assert "--layout '*/{speaker}-*' gives 3 speakers" in cli("ingest", "eval", ok=False).stderr
