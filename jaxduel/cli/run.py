"""`jaxduel run`: simulates, prints the table, and writes the figure."""

import argparse
from pathlib import Path

import jaxduel as jd
from jaxduel.cli import choices, compute, data_flags, output
from jaxduel.core import checks


def execute(args: argparse.Namespace) -> int:
    checks.check_integer("--horizon", args.horizon, at_least=1, at_most=checks.MAX_HORIZON)
    checks.check_integer("--seeds", args.seeds, at_least=1, at_most=checks.MAX_SEEDS)
    suffixes, has_data = ["png", "pdf"] if args.out else ["png"], bool(args.data)
    files = output.figure_paths(args.out or Path(), suffixes, with_identification=has_data)
    if args.out:
        files.append(args.out / "summary.json")
    with compute.simulating():
        results = _simulate(args, files)
    return output.present(
        {results: files}, in_json=args.json, is_sweep=False, with_identification=has_data
    )


def _simulate(args: argparse.Namespace, outputs: list[Path]) -> jd.Results:
    reading, making = (data_flags.given(args, f) for f in (data_flags.READING, data_flags.MAKING))
    envs = choices.environments(args.env, args.data, reading, making)
    policies = choices.policies(args.policy, envs.values(), args.horizon, by_winner=bool(making))
    output.check_writable(outputs)
    choices.warn_of_short_horizon(envs, args.horizon)
    return jd.simulate(
        envs, policies, horizon=args.horizon, n_seeds=args.seeds, seed=args.seed, out=args.out
    )
