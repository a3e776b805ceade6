"""Cases for a series of checkpoints."""

from pathlib import Path

import checkpoints
from command_cases import QUICK, Case, rows


def _training(request):
    Path("ckpts").mkdir()
    for step in (1, 2):
        checkpoints.small_onnx("ckpts", step)
        Path("ckpts/small.onnx").rename(f"ckpts/model_{step}.onnx")


def _three_d_speaker(request):
    checkpoints.eres2net(".")


SERIES = f"embed exp=onnx:ckpts/ {QUICK}"

CASES = [
    Case(SERIES, r"exp \(2 checkpoints, steps 1 to 2\): 48 windows embedded", make=_training),
    Case("info", r"exp +trained +16 +48 +0 +\d+ +2\n", given=SERIES, make=_training),
    Case(
        "drop model exp",
        rows("0"),
        "select count(*) from models where model like 'exp%'",
        SERIES,
        _training,
    ),
    Case(
        f"embed new=3dspeaker:models {QUICK}",
        "new@7: 24 windows embedded",
        make=_three_d_speaker,
        toolkit=True,
    ),
]
