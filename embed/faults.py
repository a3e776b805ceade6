"""Reading the errors that toolkits and their libraries raise."""

_LONGEST = 240


def summary(error: BaseException) -> str:
    """A toolkit's error on one short line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:_LONGEST]}{'...' if len(text) > _LONGEST else ''}"


def chain(error: BaseException | None) -> list[BaseException]:
    """An error, then those that led to it. Libraries wrap the true cause in errors of their own."""
    found: list[BaseException] = []
    while error is not None and error not in found:
        found.append(error)
        error = error.__cause__ or error.__context__
    return found
