"""Cases for a given gallery and probe list."""

from pathlib import Path

from command_cases import Case, rows


def lists(request):
    """Six of the twelve speakers of calls are enrolled. team names one of their probes wrongly."""
    people = range(1, 13)
    files = {
        "enrolled.txt": [f"s{n}_1_0 é{n}" for n in people[:6]],
        "tested.txt": [f"s{n}_2_0 é{n}" for n in people],
        "team.csv": [f"s{n}_2_0,é{min(n, 5)},{0.9 if n <= 6 else 0.1}" for n in people],
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines), "latin-1")


GIVE = (
    "evaluate open-set --gallery enrolled.txt --probe-list tested.txt --results team.csv "
    "--encoding latin-1 --corpus calls"
)
LOOK = (
    "select run, identified, known_probes, false_accepts from open_set_summary "
    "where model = 'team' order by run"
)

CASES = [
    Case(GIVE, rows("tested,5,6,0"), LOOK, make=lists),
    Case(
        "evaluate open-set --trials tested --name again",
        rows("again,5,6,0", "tested,5,6,0"),
        LOOK,
        given=GIVE,
        make=lists,
    ),
]
