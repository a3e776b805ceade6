"""Print how often each statement holds.

python -m benchmarks.calibration [--only open-set] [--share 0.1]
"""

import argparse

from . import deploy, diarization, diff, gate, gate_parts, given, open_set, spoofs, verification
from .table import markdown

KINDS = {
    "open-set": open_set.rows,
    "verification": verification.rows,
    "spoofs-and-groups": spoofs.rows,
    "diarization": diarization.rows,
    "diff": diff.rows,
    "gate-dir": gate.dir_rows,
    "gate-eer": gate.eer_rows,
    "gate-der": gate.der_rows,
    "gate-parts": gate_parts.rows,
    "series": gate.series_rows,
    "given": given.rows,
    "deploy": deploy.rows,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=KINDS, help="one kind of run")
parser.add_argument("--share", type=float, default=1, help="the share of the runs to make")
options = parser.parse_args()
kinds = [options.only] if options.only else KINDS
rows = [row for kind in kinds for row in KINDS[kind](options.share)]
print(markdown(rows))
