"""Verdicts and final regrets, as text for a terminal, Markdown, JSON and a figure."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from matplotlib.figure import Figure

from jaxduel.core.messages import printable
from jaxduel.plots import study as drawing
from jaxduel.results import statistics
from jaxduel.studies.panels import Panel, Regrets
from jaxduel.studies.study import Study
from jaxduel.studies.verdicts import (
    CLOSE,
    FAILS,
    HOLDS,
    Comparison,
    Finding,
    Judgement,
    judge,
    number,
    weakest,
)


class Outcome(NamedTuple):
    study: Study
    judgements: list[Judgement]
    finals: list[dict[str, Any]]  # a row for each reading, panel, swept value and policy

    @property
    def n_failed(self) -> int:
        return sum(row["n_failed"] for row in self.finals)


def assess(study: Study, regrets: Regrets) -> Outcome:
    finals = [
        _final(study, panel, index, policy, regrets[panel.title][policy][:, index])
        for panel in study.panels
        for index in panel.final_indices
        for policy in panel.cases
    ]
    return Outcome(study, judge(study.claims, regrets), finals)


def as_text(outcomes: Sequence[Outcome]) -> str:
    blocks = []
    for study, judgements, _ in outcomes:
        lines = [f"{study.name}: {study.title}"]
        for judgement in judgements:
            lines += ["", f"  {_headline(judgement).upper()}: {judgement.findings[0].claim.says}"]
            lines += [f"    {line}" for line in _readings_by_verdict(judgement)]
            lines += [f"      {line}" for line in _evidence(judgement)]
        blocks.append("\n".join(map(printable, lines)))
    return "\n\n".join(blocks) + "\n"


def as_markdown(outcomes: Sequence[Outcome]) -> str:
    note = "Brackets hold intervals, paired by seed. All those of a study hold together at 95%."
    lines = ["# Verdicts", "", note]
    for study, judgements, finals in outcomes:
        title = _escaped(study.title)
        lines += ["", f"## {title}", "", f"![{title}]({quote(study.name)}.png)", ""]
        claims = [
            [[j.findings[0].claim.says], [_headline(j), *_readings_by_verdict(j)], _evidence(j)]
            for j in judgements
        ]
        lines += [*_table(["Claim", "Verdict", "Measured"], claims), ""] if claims else []
        policies = list(dict.fromkeys(row["policy"] for row in finals))
        cells = {(_place(row), row["policy"]): _mean_and_sd(row) for row in finals}
        rows = [
            [[point], *([cells.get((point, policy), "")] for policy in policies)]
            for point in dict.fromkeys(map(_place, finals))
        ]
        lines += _table(["Final regret, mean ± sd", *policies], rows)
    return "\n".join(lines) + "\n"


def as_json(outcomes: Sequence[Outcome]) -> str:
    """Strict JSON, with null for NaN and for an open end of a band."""
    studies = [
        {
            "name": study.name,
            "title": study.title,
            "claims": [_claim_entry(judgement) for judgement in judgements],
            "results": finals,
        }
        for study, judgements, finals in outcomes
    ]
    strict = json.loads(json.dumps(studies), parse_constant=lambda _: None)
    return json.dumps({"studies": strict}, indent=2)


def _final(study: Study, panel: Panel, index: int, policy: str, runs: np.ndarray) -> dict[str, Any]:
    runs = statistics.counted(runs)
    return {
        "reading": panel.reading or None,
        "panel": panel.label,
        "point": panel.point(index),
        "swept": panel.x[index] if panel.symbol else None,
        "policy": policy,
        "horizon": panel.cases[policy][index].horizon,
        "seed": study.sweep.options.get("seed", 0),
        "mean": float(statistics.mean(runs)),
        "sd": float(statistics.sd(runs)),
        "n_seeds": len(runs),
        "n_failed": int(np.isinf(runs).sum()),
    }


def _claim_entry(judgement: Judgement) -> dict[str, Any]:
    claim = judgement.findings[0].claim
    comparisons = [
        {
            "reading": finding.claim.reading or None,
            "what": found.what,
            "value": found.value,
            "ci_low": found.low,
            "ci_high": found.high,
            "n_seeds": found.n_seeds,
            "verdict": found.verdict,
        }
        for finding in judgement.findings
        for group in finding.comparisons
        for found in group
    ]
    return {
        "says": claim.says,
        "check": claim.check,
        "within": claim.within,
        "min_panels": claim.min_panels,
        "verdict": judgement.verdict,
        "readings": {f.claim.reading: f.verdict for f in judgement.findings if f.claim.reading},
        "comparisons": comparisons,
    }


def _headline(judgement: Judgement) -> str:
    is_sweeping = judgement.verdict == FAILS and len(judgement.findings) > 1
    return "fails under every reading tried" if is_sweeping else judgement.verdict


def _readings_by_verdict(judgement: Judgement) -> list[str]:
    """Such as "Holds with: fresh arms" and "Fails with: fixed arms"."""
    names: dict[str, list[str]] = {HOLDS: [], FAILS: [], CLOSE: []}
    for claim, verdict, _ in judgement.findings:
        names[verdict].append(claim.reading)
    return [f"{v.capitalize()} with: {'; '.join(each)}" for v, each in names.items() if any(each)]


def _evidence(judgement: Judgement) -> list[str]:
    return [line for finding in judgement.findings for line in _measured(finding)]


def _measured(finding: Finding) -> list[str]:
    """What was needed, how the comparisons fell, and the weakest of each panel."""
    claim = finding.claim
    counts = Counter(found.verdict for group in finding.comparisons for found in group)
    low, high = claim.within
    band = f"between {low:g} and {high:g}"
    need = f"below {high:g}" if low == -math.inf else f"above {low:g}" if high == math.inf else band
    if claim.min_panels:
        need += f" in {claim.min_panels} of {len(claim.panels)} panels"
    tally = f"{counts[HOLDS]} hold, {counts[FAILS]} fail, {counts[CLOSE]} too close"
    figures = [_figure(weakest(group)) for group in finding.comparisons]
    must = f"With {claim.reading}, must" if claim.reading else "Must"
    return [f"{must} be {need}. Comparisons: {tally}. Weakest:", *figures]


def _figure(found: Comparison) -> str:
    if found.by_failure:
        return f"{found.what}: {found.verdict}"
    interval = f"[{number(found.low)}, {number(found.high)}]"
    return f"{found.what}: {number(found.value)} {interval}, {found.verdict}"


def _place(row: dict[str, Any]) -> str:
    return ": ".join(filter(None, [row["point"], row["reading"]]))


def _mean_and_sd(row: dict[str, Any]) -> str:
    if row["n_failed"]:
        return f"{row['n_failed']} of {row['n_seeds']} runs failed"
    return f"{number(row['mean'])} ± {number(row['sd'])}"


def _table(header: list[str], rows: list[list[list[str]]]) -> list[str]:
    """A cell of `rows` is a list of lines."""
    body = [["<br>".join(map(_escaped, cell)) for cell in row] for row in rows]
    head = [list(map(_escaped, header)), ["---"] * len(header)]
    return [f"| {' | '.join(cells)} |" for cells in head + body]


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", printable(text))


def draw(study: Study, regrets: Regrets) -> Figure:
    """The study's figure, in which each reading's panels stay together on a row."""

    def curve(panel: Panel, runs: np.ndarray) -> drawing.Curve:
        by_x = list(map(statistics.counted, runs.T))
        mean, sd = (np.array(list(map(each, by_x))) for each in (statistics.mean, statistics.sd))
        return drawing.Curve(mean, sd, np.isinf(runs[:, panel.final_indices]))

    def chart(panel: Panel) -> drawing.Chart:
        curves = {name: curve(panel, runs) for name, runs in regrets[panel.title].items()}
        x = np.array(panel.x)
        return drawing.Chart(
            panel.label, panel.reading, panel.x_label, x, bool(panel.symbol), curves
        )

    return drawing.draw(list(map(chart, study.panels)), logx=study.logx, logy=study.logy)
