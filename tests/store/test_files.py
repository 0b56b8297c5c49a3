import errno
import os
import threading

import pytest

from jaxduel.store import files

pytestmark = pytest.mark.filterwarnings("error")


def left_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_second_writer_waits_for_the_first(tmp_path):
    entered = threading.Event()

    def write():
        with files.locked(tmp_path / "manifest.lock"):
            entered.set()

    with files.locked(tmp_path / "manifest.lock"):
        threading.Thread(target=write, daemon=True).start()
        assert not entered.wait(0.1)
    assert entered.wait(60)
    assert left_in(tmp_path) == {"manifest.lock": b""}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_locks_writers_go_ahead_and_keep_their_own_errors(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with (
        pytest.raises(OSError, match="full"),
        files.locked(tmp_path / "manifest.lock"),
        files.locked(tmp_path),
    ):
        raise OSError(errno.ENOSPC, "full")
    assert left_in(tmp_path) == {"manifest.lock": b""}
