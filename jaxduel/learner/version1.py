"""Reads a learner that release 0.2 saved, in format version 1."""

from typing import Any

import numpy as np

from jaxduel.core.contract import Policy, Spec


def migrated(
    header: dict[str, Any], members: dict[str, np.ndarray], policy: Policy, spec: Spec
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the members as version 2 has them.

    A query's id was its number, columns had no names, and None stood for release 0.2's constant.
    """
    for table in ("rounds", "asks"):
        members = members | {f"{table}.numbers": members[f"{table}.ids"]}
    return header | {"columns": None, "constants": {}}, members
