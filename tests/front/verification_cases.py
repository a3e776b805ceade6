"""Cases for spoofs, partitions and costs."""

from pathlib import Path

from command_cases import Case, rows

GIVEN = "ingest key.csv --as trials"
RUN = "evaluate verification --trials key --name new"
RESULT = "select round({}, 4) from verification_results where run = 'new'"


def key(request):
    """Half of the targets lie below the one non-target of four that scores high, and the spoof."""
    lines = (
        "target,9,a target,1,b nontarget,6,a nontarget,0,b nontarget,0,b nontarget,0,b spoof,7,b"
    )
    Path("key.csv").write_text("\n".join(["label,score,side", *lines.split()]))


CASES = [
    Case(f"{RUN} {options}", rows(value), RESULT.format(figure), GIVEN, make=key)
    for options, figure, value in (
        ("--p-target 0.5 --c-miss 4", "min_dcf", "0.25"),
        ("--p-target 0.5 --c-fa 4", "min_dcf", "0.5"),
        ("--p-target 0.5 --partitions side", "min_primary_cost", "0.5"),
        ("--spoof-priors 0.98,0.01,0.01", "a_dcf", "0.75"),
        ("--spoof-costs 1,1,1", "a_dcf", "0.625"),
    )
]
