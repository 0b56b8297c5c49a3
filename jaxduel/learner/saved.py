"""A learner on disk: one `.npz`, whose members docs/learner.md lists."""

import contextlib
import dataclasses
import io
import json
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxduel.config import recipe
from jaxduel.core.checks import check_integer, check_seed
from jaxduel.core.contract import Policy, Spec
from jaxduel.engine import fingerprint
from jaxduel.learner import history
from jaxduel.learner.arms import Arms
from jaxduel.learner.history import Asks, Rounds
from jaxduel.learner.stepper import Stepper
from jaxduel.store import files

FORMAT = "jaxduel learner"
FORMAT_VERSION = 1


class Saved(NamedTuple):
    policy: Policy
    named_arms: Arms
    spec: Spec
    seed: int
    features: np.ndarray | None  # of fixed arms
    rounds: Rounds
    asks: Asks
    n_asks: int
    program: str | None  # the digest of the code that made `leaves`
    leaves: list[Any]  # of the state, or none if it must be rebuilt


def write(path: Path, saved: Saved) -> None:
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "writer": fingerprint.versions(),
        "policy": recipe.recipe_of(saved.policy),
        "arms": saved.named_arms.names,
        "spec": dataclasses.asdict(saved.spec),
        "seed": saved.seed,
        "n_asks": saved.n_asks,
        "program": saved.program,
        "n_leaves": len(saved.leaves),
    }
    members: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header, default=int).encode(), np.uint8),
        "features": saved.features,
        **{f"rounds.{name}": column for name, column in saved.rounds._asdict().items()},
        **{f"asks.{name}": column for name, column in saved.asks._asdict().items()},
        **{f"state.{i}": _as_bytes(leaf) for i, leaf in enumerate(saved.leaves)},
    }
    with files.replacing(path) as file:
        np.savez_compressed(file, **{k: array for k, array in members.items() if array is not None})
        # People's answers cannot be computed again after a power cut.
        file.flush()
        os.fsync(file.fileno())
    _sync_folder(path.parent)


def read(path: Path, policy: Policy | None) -> Saved:
    """With `policy`, if that is the one that was saved; without, with the shipped one."""
    content = io.BytesIO(path.read_bytes())
    try:
        members = np.lib.npyio.NpzFile(content, allow_pickle=False)
        header = json.loads(members["header"].tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["format_version"] > FORMAT_VERSION:
            raise _Refusal(
                f"is in format version {header['format_version']}, which is newer than this "
                f"jaxduel's {FORMAT_VERSION}; upgrade jaxduel to open it"
            )
        return _checked(_parsed(header, members, _policy(header["policy"], policy)))
    except _Refusal as refusal:
        raise ValueError(f"{path} {refusal}") from None
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds between them
        raise ValueError(
            f"{path} is damaged, or is not a saved jaxduel Learner "
            f"({type(error).__name__}: {error!s:.200})"
        ) from error


def state(saved: Saved, stepper: Stepper) -> Any:
    """The saved state if the same code made it, and otherwise one rebuilt from the history."""
    first_state = stepper.start()
    if saved.program is not None and saved.program == stepper.program:
        with contextlib.suppress(ValueError):
            return _restored(saved.leaves, first_state)
    rebuilt, n_forced = stepper.replay(first_state, 0, saved.rounds)
    if n_forced:
        warnings.warn(
            f"{type(saved.policy).__name__} has changed since the save, and would not have asked "
            f"{n_forced:,} of the {len(saved.rounds.ids):,} saved queries. It has learnt their "
            "answers as if it had, which may bias it.",
            stacklevel=3,
        )
    return rebuilt


def _restored(leaves: list[np.ndarray], first_state: Any) -> Any:
    """A state in the form of `first_state`. Raises ValueError if `leaves` do not fit that."""

    def as_leaf(content: np.ndarray, like: jax.Array) -> Any:
        if _is_key(like):
            words = as_leaf(content, jax.random.key_data(like))
            return jax.random.wrap_key_data(words, impl=jax.random.key_impl(like))
        return content.view(like.dtype).reshape(like.shape)

    wanted, structure = jax.tree.flatten(first_state)
    arrays = [as_leaf(content, like) for content, like in zip(leaves, wanted, strict=True)]
    return jax.device_put(jax.tree.unflatten(structure, arrays))


class _Refusal(Exception):
    """A sound file that cannot be opened as asked."""


def _policy(saved: Any, given: Policy | None) -> Policy:
    if given is not None:
        if found := recipe.difference(saved, recipe.recipe_of(given)):
            raise _Refusal(f"was saved with another policy: {found}")
        return given
    try:
        policy = recipe.built(saved)
    except recipe.NotShipped as part:
        raise _Refusal(
            f"needs {part}, which this jaxduel does not ship, and loading imports no code; "
            f"pass the policy: Learner.load(path, policy={saved['class']}(...))"
        ) from None
    _require(isinstance(policy, Policy), "policy")
    return policy


def _parsed(header: dict[str, Any], members: Any, policy: Policy) -> Saved:
    spec, named_arms = Spec(**header["spec"]), Arms(header["arms"])

    def table(prefix: str, empty: Any) -> Any:
        columns = {
            name: None if blank is None else members[f"{prefix}.{name}"]
            for name, blank in empty._asdict().items()
        }
        for (name, column), blank in zip(columns.items(), empty, strict=True):
            if column is not None:
                shape = (len(members[f"{prefix}.ids"]), *blank.shape[1:])
                fits = column.shape == shape and column.dtype.kind == blank.dtype.kind
                _require(fits and np.isfinite(column).all(), f"{prefix}.{name}")
        return type(empty)(**columns)

    has_features = spec.fixed_arms and spec.dim is not None
    return Saved(
        policy=policy,
        named_arms=named_arms,
        spec=spec,
        seed=header["seed"],
        features=named_arms.features(members["features"], spec.dim) if has_features else None,
        rounds=table("rounds", history.no_rounds(spec)),
        asks=table("asks", history.no_asks(spec)),
        n_asks=header["n_asks"],
        program=header["program"],
        leaves=_leaves(members, header["n_leaves"]),
    )


def _leaves(members: Any, n_leaves: int) -> list[np.ndarray]:
    try:
        return [members[f"state.{i}"] for i in range(n_leaves)]
    except Exception:  # as in `read`; the history can stand in for them
        return []


def _checked(saved: Saved) -> Saved:
    spec, rounds, asks = saved.spec, saved.rounds, saved.asks
    check_seed(saved.seed)
    check_integer("n_asks", saved.n_asks, at_least=0)
    _require(len(saved.named_arms.names) == spec.n_arms, "arms")
    _require(len(rounds.ids) + len(asks.ids) <= spec.horizon, "horizon")
    for name, column, least, most in (
        ("rounds.ids", rounds.ids, history.FROM_A_LOG, saved.n_asks - 1),
        ("rounds.arms", rounds.arms, 0, spec.n_arms - 1),
        ("rounds.ranks", rounds.ranks, 0, spec.n_ranked),
        ("asks.ids", asks.ids, 0, saved.n_asks - 1),
        ("asks.rounds", asks.rounds, 0, len(rounds.ids)),
        ("asks.arms", asks.arms, 0, spec.n_arms - 1),
    ):
        _require(np.all((column >= least) & (column <= most)), name)
    return saved


def _require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")


def _sync_folder(folder: Path) -> None:
    """Makes a rename last. Windows and some file systems cannot, and the file is saved anyway."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _as_bytes(leaf: jax.Array) -> np.ndarray:
    """Bytes, since `.npy` has no name for a key or a bfloat16."""
    array = np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
    return np.frombuffer(array.tobytes(), np.uint8)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
