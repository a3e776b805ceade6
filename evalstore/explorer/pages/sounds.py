"""Audio and spectrograms. An address names a row of the store, and never a file."""

from flask import Blueprint, Response, send_file

from evalstore.embed.encoder import Floats
from evalstore.errors import EvalstoreError
from evalstore.etl.containers import is_at_hand
from evalstore.explorer import hearing
from evalstore.explorer.addresses import needed, number, text
from evalstore.explorer.reading import Reader, reading
from evalstore.schema.rows import Row

pages = Blueprint("sounds", __name__)
pages.add_app_template_test(is_at_hand, "at_hand")


@pages.get("/sound.wav")
def sound() -> Response:
    return send_file(hearing.wav(_samples()), "audio/wav")


@pages.get("/sound.png")
def picture() -> Response:
    return send_file(hearing.spectrogram(_samples()), "image/png")


@pages.errorhandler(EvalstoreError)
def no_audio(error: EvalstoreError) -> Response:
    """The page shows this in the player's place."""
    return Response(str(error), 404, mimetype="text/plain")


def _samples() -> Floats:
    with reading() as store:
        stretch = _stretch(store)
        mixed_in = store.rows("sounds/mixed_in", condition=stretch.get("condition"))
    return hearing.samples(stretch, mixed_in)


def _stretch(store: Reader) -> Row:
    if text("window"):
        return store.row("sounds/window", window=number("window", int))
    if text("segment"):
        return store.row("sounds/segment", corpus=needed("corpus"), segment=needed("segment"))
    return store.row(
        "diarization/stretch",
        run=needed("run"),
        file=needed("file"),
        start=number("start", float, 0, 1e9),
        end=number("end", float, 0, 1e9),
    )
