"""Another service, which knows only what `evalstore rule` wrote. The manual shows all of it."""

import numpy as np


def unit(v):
    return v / np.linalg.norm(v, axis=-1, keepdims=True)


def score(rule, backend, enrolment, probe):
    """One input's score. enrolment has a row for each of the speaker's windows."""
    rows, x = np.array(enrolment, float)[: rule["n_enroll"]], np.array(probe, float)
    if backend["name"] == "plda":
        rows, x = (unit((v - backend["centre"]) @ backend["projection"]) for v in (rows, x))
    x, y = unit(x), unit((rows if rule["raw_centroids"] else unit(rows)).mean(axis=0))
    if backend["name"] == "cosine":
        return x @ y
    if backend["name"] == "plda":
        psi = np.array(backend["psi"])
        x, y = ((v - backend["mean"]) @ backend["axes"] for v in (x, y))
        terms = psi / (2 * psi + 1) * (x * y - psi / (psi + 1) * (x**2 + y**2) / 2)
        return np.sum(terms + np.log(psi + 1) - np.log(2 * psi + 1) / 2)
    top = [np.sort(backend["cohort"] @ v)[::-1][: backend["top_n"]] for v in (x, y)]
    return np.mean([(x @ y - each.mean()) / each.std() for each in top])


def scores(rule, enrolments, probes):
    """A speaker's enrolments and a clip's probes are lists, with an entry for each input."""
    inputs = zip(rule["inputs"], enrolments, probes, strict=True)
    return [score(rule, each["backend"], rows, probe) for each, rows, probe in inputs]


def decide(rule, by_name):
    """The name or None, and the value that decided. To verify, pass the claimed speaker alone."""
    threshold, calibration = rule["threshold"], rule["calibration"]
    [(scale, least)] = threshold.items() if isinstance(threshold, dict) else [("score", threshold)]
    if scale == "llr":
        weights, offset = calibration["weights"], calibration["offset"]
        by_name = {name: [np.dot(weights, each) + offset] for name, each in by_name.items()}
    (best, name), *rest = sorted(((each[0], name) for name, each in by_name.items()), reverse=True)
    lead = best - rest[0][0] if rest else np.inf
    value = best + lead if scale == "score_plus_lead" and rest else best
    return name if value >= least and lead >= rule["margin"] and lead > 0 else None, value
