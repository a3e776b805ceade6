"""Leave-one-out once more, search by search. It shares no code with the product."""

import math
from fractions import Fraction

import numpy as np
import pytest
from restatement import Scores, eer


def searches(scores, enrolled):
    """Each known and each stranger's search, as (speaker, match, score, lead)."""
    known, strangers = [], []
    for owner, row in zip(scores.owners, scores.all, strict=True):
        failed = np.isnan(row).all()
        ranked = [] if failed else sorted(zip(row.tolist(), scores.names, strict=True))[::-1]
        others = [each for each in ranked if each[1] != owner]
        if not failed:
            strangers.append((owner, others[0][1], others[0][0], others[0][0] - others[1][0]))
        if owner in enrolled:
            (score, match), (second, _) = ranked[:2] or [(-math.inf, None), (0, None)]
            known.append((owner, match if score > second else None, score, score - second))
    return known, strangers


def value(rule, search):
    return search[2] + search[3] if rule == "combined" else search[2]


def rates(rule, known, strangers, target):
    values = sorted((value(rule, each) for each in strangers), reverse=True)
    allowed = math.floor(Fraction(str(target)) * (len(values) + 1)) - 1
    highest_rejected = [*values, -math.inf][max(allowed, 0)]
    accepted = [each for each in known if value(rule, each) > highest_rejected]
    identified = sum(each[0] == each[1] for each in accepted)
    return {
        "threshold": highest_rejected,
        "known_probes": len(known),
        "identified": identified,
        "unknown_probes": len(values),
        "false_accepts": sum(each > highest_rejected for each in values),
        "dir": identified / len(known),
        "misidentification": (len(accepted) - identified) / len(known),
    }


def check(store, run, target=0.01):
    """Compares the summary and what the views decided, and returns how many rows that was."""
    count = 0
    for cell in store.sql(
        "select distinct model, seconds, n_enroll from open_set_summary where run = ?", [run]
    ).to_pylist():
        scores = Scores(store, run, **cell)
        sql = "select speaker from run_windows where run = ? and seconds = ? and role = 'enroll'"
        enrolled = set(store.sql(sql, [run, cell["seconds"]])["speaker"].to_pylist())
        known, strangers = searches(scores, enrolled)
        own = scores.owners[:, None] == scores.names
        pairs = scores.all.round(12)
        exists = ~np.isnan(pairs)
        for table in ("open_set_summary", "open_set_results"):
            sql = (
                f"from {table} where run = $run and model = $model and seconds = $seconds "
                "and n_enroll = $n_enroll"
            )
            for row in store.sql(sql, cell | {"run": run}).to_pylist():
                expected = rates(row["rule"], known, strangers, target)
                if table == "open_set_summary":
                    expected["top1"] = np.mean([each[0] == each[1] for each in known])
                    expected["eer"] = eer(pairs[own & exists], pairs[~own & exists])
                    expected["mean_dir"] = np.mean(
                        [
                            rates(row["rule"], known, strangers, target * 10 ** (step / 5))["dir"]
                            for step in range(6)
                        ]
                    )
                assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9)
                count += 1
    return count
