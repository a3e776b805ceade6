"""The Flask application: its pages, and what a fault looks like."""

from pathlib import Path

import jinja2
from flask import Flask, render_template, request
from werkzeug.exceptions import HTTPException

from evalstore.errors import EvalstoreError
from evalstore.explorer import addresses, formatting
from evalstore.explorer.pages import changes, diarization, open_set, review, runs, sounds, trials
from evalstore.explorer.repeating import Repeater
from evalstore.schema.database import Database
from evalstore.schema.locks import HeldError

# Other commands hold the store for moments. For anything longer, the page says who has it.
_WAIT_S = 2.0


def create_app(path: Path) -> Flask:
    """The pages over one store. Serve them only behind a ``Guard``."""
    app = Flask(__name__)
    app.jinja_options = {"autoescape": True, "undefined": jinja2.StrictUndefined}
    app.config |= {"STORE": Database(path, _WAIT_S), "REPEATER": Repeater(path)}
    app.jinja_env.filters |= formatting.FILTERS
    app.jinja_env.globals |= {
        "to": addresses.to,
        "per_page": addresses.PER_PAGE,
        "store_name": path.name,
        # Imported macros see only globals.
        "request": request,
    }
    for module in (runs, open_set, trials, diarization, review, changes, sounds):
        app.register_blueprint(module.pages)

    @app.errorhandler(HeldError)
    def busy(error: HeldError) -> tuple[str, int]:
        return render_template("busy.j2", holder=error.holder), 503

    @app.errorhandler(EvalstoreError)
    def refused(error: EvalstoreError) -> tuple[str, int]:
        return render_template("fault.j2", message=str(error)), 400

    @app.errorhandler(HTTPException)
    def http_error(error: HTTPException) -> tuple[str, int]:
        return render_template("fault.j2", message=error.description), error.code or 500

    return app
