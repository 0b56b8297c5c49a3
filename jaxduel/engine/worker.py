"""What a worker does with a unit, whether it is a thread, a process, or on another machine."""

import functools
import itertools
import multiprocessing
import os
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

import jax

from jaxduel.engine import fingerprint, sizing
from jaxduel.engine.parcel import Parcel
from jaxduel.engine.tile import Job, run_tiles
from jaxduel.store.tiles import Runs

_turns = itertools.count()
_this_thread = threading.local()


def own_device(devices: list[Any]) -> Any:
    """Threads take the devices in turn, and each keeps its own."""
    if not hasattr(_this_thread, "turn"):
        _this_thread.turn = next(_turns)
    return devices[_this_thread.turn % len(devices)]


def run_sent(env: Parcel, policy: Parcel, settings: dict[str, Any], tiles: range) -> Runs:
    """`settings` holds the rest of the job, and the caller's `x64` and `versions`."""
    if type(multiprocessing.current_process()).__name__ == "ForkProcess":
        # JAX's threads do not survive a fork, and a call would wait for them for ever.
        connection = _fresh_interpreter()
        connection.send((env, policy, settings, tiles))
        answer = connection.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer
    fields = dict(settings)
    _check_versions(fields.pop("versions"))
    with jax.enable_x64(fields.pop("x64")):
        job = Job(env.open(), policy.open(), **fields)
        return run_tiles(job, tiles, own_device(sizing.devices()), lambda *_: None)


def _check_versions(callers: dict[str, Any]) -> None:
    for name, version in fingerprint.versions().items():
        if version != callers[name]:
            raise ValueError(
                f"a worker has {name} {version} and the caller has {callers[name]}, so their "
                "results could differ; install the same version on both"
            )


@functools.cache
def _fresh_interpreter() -> Connection:
    """Unlike multiprocessing's "spawn", it does not run the user's script again."""
    ours, theirs = multiprocessing.Pipe()
    program = f"from {__name__} import _serve; _serve({theirs.fileno()})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with theirs:
        subprocess.Popen(
            [sys.executable, "-c", program], env=environment, pass_fds=[theirs.fileno()]
        )
    return ours


def _serve(descriptor: int) -> None:
    connection = Connection(descriptor)
    try:
        while True:
            task = connection.recv()
            try:
                answer: Runs | Exception = run_sent(*task)
            except Exception as error:
                answer = error
            connection.send(answer)
    except (EOFError, ConnectionError, KeyboardInterrupt):
        pass  # the worker that we serve has ended
