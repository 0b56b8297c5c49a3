"""What `inspect` gives: facts about data as plain JSON values, and a report of them to read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from jaxduel.core.matrices import n_beaten, winners
from jaxduel.core.messages import (
    Option,
    OptionError,
    first_few,
    printable,
    quoted_names,
    readable,
    text_width,
)
from jaxduel.data.rates import Rates
from jaxduel.data.strengths import Strengths, fallback_ridge, fit_with_fallback
from jaxduel.data.tally import NAME_WIDTH, Tally, some_groups, some_names
from jaxduel.theory.measures import satisfies_sst, satisfies_sti, von_neumann_winner

# Past this, a linear programme and a pass over all triples take minutes.
MAX_ARMS_SEARCHED = 512

_ROUNDING = 1e-12
_KINDS = {
    "matrix": "a matrix of probabilities",
    "log": "a log of comparisons",
    "counts": "counts of wins",
    "ballots": "ballots",
    "queries": "documents by query",
}
_RATES = {
    "shrunk": ", with rates shrunk towards the Bradley-Terry fit",
    "empirical": "",
    "bradley_terry": " of the Bradley-Terry fit",
}
_RULES = {
    "half": ", with ½ for pairs that never met",
    "bradley_terry": ", with the Bradley-Terry fit for pairs that never met",
}
_MOST_STRENGTHS, _MOST_LISTED = 20, 5
_SKIPPED = f"not worked out past {MAX_ARMS_SEARCHED} arms"

Facts = Mapping[str, Any]
Rows = Iterator[tuple[str, str]]


class Inspection(dict[str, Any]):
    """Facts about data, in a dict that prints as a report. `jaxduel inspect --json` has its keys.

    Arms go by name. The winners are those of the environment that `to_env` makes with the same
    options. Where groups never meet, each has its own, and those of the whole are `None` or empty.
    Transitivity is that of `matrix`, the observed rates.

    | Keys | Meaning |
    |---|---|
    | `kind`, `source`, `n_arms`, `names`, `matrix` | The data's attributes of these names. |
    | `n_comparisons`, `n_ties`, `n_self_battles` | Counts, which a matrix of probabilities lacks. |
    | `n_voters`, `first_date`, `last_date` | `None` if there are none. A matrix lacks these too. |
    | `left_out`, `date_fault` | Rows that were not used, by reason; why dates were not read. |
    | `n_pairs`, `unseen_pairs` | The number of pairs of arms, and of those that never met. |
    | `groups`, `n_components` | The groups of arms that chains of comparisons join. |
    | `n_strong_components` | The number of groups in which wins or ties lead both ways. |
    | `rates`, `unseen` | The options by which the winners are named. |
    | `condorcet_winner` | The arm that beats every other, or `None`. |
    | `copeland_winners`, `copeland_wins` | The arms that beat the most others, and how many. |
    | `borda_winners`, `borda_score` | The arms with the best mean chance to win, and that chance. |
    | `borda_winner` | The first of `borda_winners`. |
    | `von_neumann_winner` | The weights of a mixture that no arm beats. |
    | `group_winners` | Those keys for each of `groups`, if no winner is named across them. |
    | `other_winners` | Those keys again, for each `option` of `read` whose `value` changes them. |
    | `n_triples` | The number of triples whose three pairs all met. |
    | `n_cycles` | The number of triples in which a beats b, b beats c, and c beats a. |
    | `sst`, `sti` | Whether strong stochastic transitivity and the triangle inequality hold. |
    | `bradley_terry`, `ridge` | The rows of `bradley_terry()`, and the ridge that was used. |
    | `ranking` | The arms in the order that `top` keeps them. |

    With very many arms, `von_neumann_winner`, `other_winners`, `sst` and `sti` are `None`. A LETOR
    file gives `n_rows`, `n_queries`, `min_docs`, `max_docs`, `n_features`, `labels`, `label_counts`
    and `left_out`, with `None` for its arms, matrix and winners.
    """

    def __repr__(self) -> str:
        return report(self)


def pairwise_facts(
    tally: Tally, other_readings: Iterable[tuple[Option, Tally]], **options: Any
) -> dict[str, Any]:
    """`options` are those of `inspect`."""
    p, met, n_arms = tally.rates, tally.met, len(tally.names)
    n_pairs, is_small = n_arms * (n_arms - 1) // 2, n_arms <= MAX_ARMS_SEARCHED
    groups, fit = tally.groups(), fit_with_fallback(tally, options["ridge"])
    rates = _rates(tally, **options)
    found = _all_winners(rates)
    return {
        "source": tally.source,
        "n_arms": n_arms,
        "n_pairs": n_pairs,
        "unseen_pairs": n_pairs - int(met.sum()) // 2,
        "n_components": len(groups),
        "n_strong_components": len(tally.groups("strong")),
        "groups": [tally.named(group) for group in groups],
        "rates": rates.kind,
        "unseen": rates.unseen,
        **found,
        "other_winners": _other_winners(found, other_readings, options) if is_small else None,
        "n_triples": _closed_walks(met) // 6,
        "n_cycles": _closed_walks(p > 0.5 + _ROUNDING) // 3,
        "sst": satisfies_sst(p) if is_small else None,
        "sti": satisfies_sti(p) if is_small else None,
        "ridge": fit.ridge,
        "bradley_terry": strength_rows(tally, fit),
        "ranking": tally.named(rates.ranking()),
        "names": list(tally.names),
        "matrix": p.tolist(),
    }


def strength_rows(tally: Tally, fit: Strengths) -> list[dict[str, Any]]:
    radius = fit.radius(tally)
    return [
        {
            "name": tally.names[arm],
            "log_strength": float(fit.theta[arm]),
            "ci_low": None if np.isnan(radius[arm]) else float(fit.theta[arm] - radius[arm]),
            "ci_high": None if np.isnan(radius[arm]) else float(fit.theta[arm] + radius[arm]),
        }
        for arm in fit.order
    ]


def query_facts(features: np.ndarray, labels: np.ndarray, query_ids: np.ndarray) -> dict[str, Any]:
    sizes = np.unique(query_ids, return_counts=True)[1]
    values, counts = np.unique(labels, return_counts=True)
    absent = ("n_arms", "names", "matrix", "condorcet_winner", "borda_winner", "copeland_winners")
    return {
        "n_rows": len(labels),
        "n_queries": len(sizes),
        "min_docs": int(sizes.min()),
        "max_docs": int(sizes.max()),
        "n_features": features.shape[1],
        "labels": values.tolist(),
        "label_counts": counts.tolist(),
        **dict.fromkeys(absent),
    }


def _rates(tally: Tally, rates: str | None, unseen: str | None, ridge: float | None) -> Rates:
    """As in `to_env`, but a fit that needs a ridge gets one, where `to_env` would ask for it."""
    if ridge is None and "bradley_terry" in (rates, unseen) and rates != "shrunk":
        ridge = fallback_ridge(tally)
    return Rates(tally, rates, unseen, ridge)


def _all_winners(rates: Rates) -> dict[str, Any]:
    tally, groups = rates.tally, rates.tally.groups()
    p = rates.matrix(np.arange(len(tally.names)))
    if len(groups) == 1 or rates.unseen == "half":
        return _winner_facts(tally, p) | {"group_winners": []}
    each = [_winner_facts(tally.among(group), p[np.ix_(group, group)]) for group in groups]
    return _winner_facts(tally, None) | {"group_winners": each}


def _winner_facts(tally: Tally, p: np.ndarray | None) -> dict[str, Any]:
    """Uses the same gaps as the environments do, so that both name the same winners."""
    if p is None or len(p) < 2:
        singles = "condorcet_winner", "borda_winner", "borda_score", "copeland_wins"
        nobody = dict.fromkeys((*singles, "von_neumann_winner"))
        return nobody | {"borda_winners": [], "copeland_winners": []}
    borda, copeland = winners(p, "borda"), winners(p, "copeland")
    return {
        "condorcet_winner": tally.names[copeland[0]] if len(winners(p, "condorcet")) else None,
        "borda_winner": tally.names[borda[0]],
        "borda_winners": tally.named(borda),
        "borda_score": float((p[borda[0]].sum() - 0.5) / (len(p) - 1)),
        "copeland_winners": tally.named(copeland),
        "copeland_wins": int(n_beaten(p)[copeland[0]]),
        "von_neumann_winner": _mixture(tally, p) if len(p) <= MAX_ARMS_SEARCHED else None,
    }


def _other_winners(
    found: Facts, readings: Iterable[tuple[Option, Tally]], options: Facts
) -> list[dict[str, Any]]:
    changes = []
    for option, tally in readings:
        try:
            other = _all_winners(_rates(tally, **options))
        except OptionError:  # that reading has no fit or no rates under these options
            continue
        if _changed_concepts(found, other):
            changes.append({"option": option.name, "value": option.value, **other})
    return changes


def _changed_concepts(found: Facts, other: Facts) -> list[str]:
    """A Condorcet winner is the only Copeland winner, so that covers it."""
    keys = {concept: f"{concept.lower()}_winners" for concept in ("Copeland", "Borda")}
    return [concept for concept, key in keys.items() if other[key] and other[key] != found[key]]


def _mixture(tally: Tally, p: np.ndarray) -> dict[str, float]:
    weights = von_neumann_winner(p)
    heaviest = np.argsort(-weights, kind="stable")
    return {tally.names[arm]: float(weights[arm]) for arm in heaviest if weights[arm] > 1e-9}


def _closed_walks(edges: np.ndarray) -> int:
    """The number of walks of three steps that end where they began."""
    steps = edges.astype(np.float32)  # exact, since no count of two steps passes K
    return int((steps @ steps * steps.T).sum(dtype=float))


def report(facts: Facts, n_strengths: int | None = None) -> str:
    heading = f"{printable(facts['source'])}: {_KINDS[facts['kind']]}"
    if facts["kind"] == "queries":
        return f"{heading}\n{_aligned(_queries(facts))}"
    halves = _RULES["half"] if facts["unseen_pairs"] else ""
    is_filled = facts["rates"] == "empirical" and facts["unseen_pairs"]
    rule = _RULES[facts["unseen"]] if is_filled else _RATES[facts["rates"]]
    n_shown = n_strengths or _MOST_STRENGTHS
    sections = {
        heading: _size(facts),
        f"Winners{rule}": _winners(facts),
        f"Transitivity of the observed rates{halves}": _transitivity(facts),
        _strengths_heading(facts, n_shown): _strengths(facts, n_shown),
    }
    return "\n\n".join(f"{title}\n{_aligned(rows)}" for title, rows in sections.items())


def _aligned(rows: Rows) -> str:
    cells = list(rows)
    width = max(text_width(name) for name, _ in cells)
    lines = (f"  {name}{' ' * (width - text_width(name))}  {value}" for name, value in cells)
    return "\n".join(map(str.rstrip, lines))


def _queries(facts: Facts) -> Rows:
    yield "Documents", f"{facts['n_rows']:,}"
    yield "Queries", f"{facts['n_queries']:,}"
    yield "Documents a query", f"{facts['min_docs']:,} to {facts['max_docs']:,}"
    yield "Features", f"{facts['n_features']:,}"
    counts = zip(facts["labels"], facts["label_counts"], strict=True)
    labels = [f"{label:g} ({count:,} times)" for label, count in counts]
    yield "Labels", first_few(labels, _MOST_LISTED)
    yield from _left_out(facts)


def _left_out(facts: Facts) -> Rows:
    for reason, count in facts["left_out"].items():
        yield "Left out", f"{count:,}: {printable(reason)}"


def _size(facts: Facts) -> Rows:
    yield "Arms", f"{facts['n_arms']:,}"
    if facts["kind"] == "matrix":
        return
    if facts["n_voters"] is not None:
        yield "Voters", f"{facts['n_voters']:,}"
    yield "Comparisons", f"{facts['n_comparisons']:,}"
    yield "Ties", f"{facts['n_ties']:,}"
    if facts["n_self_battles"]:
        yield "Against itself", f"{facts['n_self_battles']:,}, which no rate counts"
    yield from _left_out(facts)
    if facts["date_fault"]:
        yield "Not read", printable(facts["date_fault"])
    if facts["first_date"]:
        yield "Dates", f"{facts['first_date']} to {facts['last_date']}"
    n_pairs, n_unseen = facts["n_pairs"], facts["unseen_pairs"]
    yield "Pairs that met", f"{n_pairs - n_unseen:,} of {n_pairs:,}; {n_unseen:,} never did"
    apart = f"{facts['n_components']:,} that never meet: {some_groups(facts['groups'])}"
    yield "Groups", apart if facts["n_components"] > 1 else "1: comparisons join all the arms"


def _winners(facts: Facts) -> Rows:
    quoted = quoted_names(facts["names"], NAME_WIDTH)
    if not facts["group_winners"]:
        yield from _winners_among(facts["names"], facts, quoted)
    else:
        yield "Of all arms", "none, since the groups never meet"
        groups = zip(facts["groups"], facts["group_winners"], strict=True)
        for names, found in [each for each in groups if len(each[0]) > 1][:_MOST_LISTED]:
            yield "In the group", f"{{{some_names(names, quoted)}}}"
            yield from ((f"  {name}", text) for name, text in _winners_among(names, found, quoted))
    for rule, outcome in other_rules(facts):
        yield "Another rule", f'{rule.name}="{rule.value}" {outcome}'


def other_rules(facts: Facts) -> Iterator[tuple[Option, str]]:
    """Each option of `read` that would give another winner, and the rest of that sentence."""
    quoted = quoted_names(facts["names"], NAME_WIDTH)
    for other in facts["other_winners"] or ():
        changes = (
            f"{some_names(other[f'{concept.lower()}_winners'], quoted)} by {concept}"
            for concept in _changed_concepts(facts, other)
        )
        yield Option(other["option"], other["value"]), f"gives another winner: {'; '.join(changes)}"


def _winners_among(names: list[str], facts: Facts, quoted: Mapping[str, str]) -> Rows:
    winner, mixture = facts["condorcet_winner"], facts["von_neumann_winner"]
    yield "Condorcet", "none: no arm beats every other" if winner is None else quoted[winner]
    record = f"beating {facts['copeland_wins']:,} of {len(names) - 1:,}"
    yield "Copeland", f"{some_names(facts['copeland_winners'], quoted)}, {record}"
    score = f"with score {facts['borda_score']:.3f}"
    yield "Borda", f"{some_names(facts['borda_winners'], quoted)}, {score}"
    weights = [f"{quoted[name]} {weight:.1%}" for name, weight in (mixture or {}).items()]
    yield "Von Neumann", first_few(weights, _MOST_LISTED) or _SKIPPED


def _transitivity(facts: Facts) -> Rows:
    verdicts = {True: "holds", False: "fails", None: _SKIPPED}
    yield "Cycles", f"{facts['n_cycles']:,} among {facts['n_triples']:,} triples that all met"
    yield "Strong stochastic", verdicts[facts["sst"]]
    yield "Triangle inequality", verdicts[facts["sti"]]


def _strengths_heading(facts: Facts, n_shown: int) -> str:
    caveats = {"matrix": "", "ballots": ", with 95% intervals that allow for the voter"}
    heading = "Bradley-Terry log-strengths" + caveats.get(facts["kind"], ", with 95% intervals")
    if facts["ranking"][:n_shown] != [row["name"] for row in facts["bradley_terry"][:n_shown]]:
        heading += "\nThey are in the order that `top` keeps, which marks down arms with few duels."
    if not facts["ridge"]:
        return heading
    heading += f"\nThe ridge is {facts['ridge']:g}."
    if facts["n_components"] > 1:
        return f"{heading} Without one there is no fit, and only it compares the groups."
    if facts["n_strong_components"] > 1:
        return f"{heading} Without one there is no fit, since some arms never lose to the rest."
    return heading


def _strengths(facts: Facts, n_shown: int) -> Rows:
    labels = readable(facts["names"], NAME_WIDTH)
    rows = {row["name"]: row for row in facts["bradley_terry"]}
    for row in (rows[name] for name in facts["ranking"][:n_shown]):
        interval = "" if row["ci_low"] is None else "  {ci_low:7.3f} to {ci_high:6.3f}"
        yield labels[row["name"]], ("{log_strength:6.3f}" + interval).format_map(row)
    if facts["n_arms"] > n_shown:
        yield f"and {facts['n_arms'] - n_shown:,} more", ""
