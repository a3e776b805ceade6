"""Other packages: how to install the missing ones, and what to say when one fails to import."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from traceback import walk_tb

from evalstore.errors import EvalstoreError, chain, summary


@dataclass(frozen=True)
class Needs:
    """``packages`` maps each import to its distribution. ``extra`` is the one that brings them."""

    packages: Mapping[str, str]
    extra: str | None = None

    def install_command(self) -> str | None:
        """None where all is there.

        It names the packages themselves. evalstore is not on PyPI, so asking pip for one of its
        extras could install a stranger's package.
        """
        missing = [name for module, name in self.packages.items() if not _is_installed(module)]
        if not missing:
            return None
        wanted = _requirements(self.extra) or missing
        return "pip install " + " ".join(f'"{each}"' for each in wanted)

    def require(self, who: str) -> None:
        with self.importing(who):  # Looking for a subpackage imports its parent.
            if command := self.install_command():
                raise EvalstoreError(not_installed(who, command))

    @contextmanager
    def importing(self, who: str) -> Iterator[None]:
        """Report a failed import as one, however late or deep it comes. Other errors pass."""
        earlier = chain(sys.exception())
        try:
            yield
        except EvalstoreError:
            raise
        except (Exception, SystemExit) as error:
            if not (failure := _failed_import([e for e in chain(error) if e not in earlier])):
                raise
            from importlib import metadata

            cause, modules = failure
            owners = metadata.packages_distributions()
            involved = [name for each in modules for name in owners.get(each.split(".")[0], [])]
            installed = versions([*self.packages.values(), *involved])
            raise EvalstoreError(
                f"{who}: importing {modules[0] if modules else 'a package'} failed "
                f"({summary(cause)}). Installed: "
                f"{', '.join([f'Python {sys.version.split()[0]}', *installed])}. "
                "Install what is missing, or releases that work together: requirements.txt in "
                "evalstore's source lists tested ones."
            ) from error


def not_installed(who: str, command: str) -> str:
    return f"{who} needs packages that are not installed. Run: {command}"


def _failed_import(errors: Sequence[BaseException]) -> tuple[BaseException, list[str]] | None:
    """The error that ended an import, if one did, and the modules on the way to it."""
    failures = [each for each in errors if _modules(each) or _is_about_code(each)]
    if not failures:
        return None
    # A lazy importer raises an error of its own from the true one.
    cause = next((each for each in failures if each.__cause__ not in failures), failures[0])
    modules = [name for each in failures for name in _modules(each)]
    return cause, [name for name in modules if not name.startswith("evalstore.")]


def _modules(error: BaseException) -> list[str]:
    """Those that were being imported, the outermost first. Their own code can raise anything."""
    running = [
        frame.f_globals["__name__"]
        for frame, _ in walk_tb(error.__traceback__)
        if frame.f_code.co_name == "<module>"
        and frame.f_globals.get("__spec__")
        and not frame.f_code.co_filename.startswith("<")  # That is eval() or exec().
    ]
    return [*running, error.name] if isinstance(error, ImportError) and error.name else running


def _is_about_code(error: BaseException) -> bool:
    uncompiled = isinstance(error, SyntaxError) and str(error.filename).endswith(".py")
    return uncompiled or isinstance(error, ImportError)


def versions(distributions: Iterable[str]) -> list[str]:
    """The name and the version of each one that is installed."""
    from importlib import metadata

    found = []
    for name in sorted({each.lower().replace("_", "-") for each in distributions}):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return found


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # The package that would hold it is missing too.
        return False


def _requirements(extra: str | None) -> list[str]:
    """What pyproject.toml lists for an extra."""
    from importlib import metadata

    marker = f'; extra == "{extra}"'
    listed = (each.requires or [] for each in metadata.distributions(name="evalstore"))
    return [line.removesuffix(marker) for line in next(listed, []) if line.endswith(marker)]
