"""Running cases on a Dask cluster.

Dask cannot stop a running task, and a lost scheduler passes on no message. So a case runs only while a
permit lies in the output folder, and shows there that it is running.
"""

from __future__ import annotations

import hashlib
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.errors import Cancelled, InputError
from .cases import Case
from .executors import Submit, Work

if TYPE_CHECKING:
    import distributed

_ANSWER_SECONDS = 10
# Time for a worker that ran out of memory to be started again.
_WITHOUT_WORKERS_SECONDS = 20
# A worker that was killed never says that its case has ended.
_WIND_DOWN_SECONDS = 10
_POLL_SECONDS = 0.2


@contextmanager
def dask_cluster(address: str, folder: Path) -> Iterator[Submit]:
    """The workers need this package, and must see the files under the same paths."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'multispectral[dask]'.") from error
    try:
        client = Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    try:
        with _permit_in(folder) as permit, _Watch(client, address) as watch:
            yield lambda work, case: watch.submit(work, case, permit)
    finally:
        with suppress(OSError):
            client.close(timeout=_ANSWER_SECONDS)


class _Watch:
    """Hands on the tasks' results. Once the cluster is lost, the rest fail with the cause."""

    def __init__(self, client: distributed.Client, address: str) -> None:
        self._client, self._address = client, address
        self._pending: dict[Future, distributed.Future] = {}
        self._ended = threading.Event()
        self._worker_seen = time.monotonic()

    def __enter__(self) -> _Watch:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def submit(self, work: Work, case: Case, permit: Path) -> Future:
        future: Future = Future()
        key = f"{work.__name__}-{secrets.token_hex(16)}"
        try:
            self._pending[future] = self._client.submit(_while_permitted, work, case, permit, key=key)
        except Exception:  # Dask raises a plain one once its connection has closed
            future.set_exception(self._lost_scheduler())
        return future

    def _watch(self) -> None:
        loss: InputError | None = None
        while not self._ended.wait(_POLL_SECONDS):
            try:
                loss = loss or self._poll()
            except Exception:  # whatever the cause, nobody else would end the wait
                loss = self._lost_scheduler()
            for future in list(self._pending) if loss else ():
                del self._pending[future]
                future.set_exception(loss)

    def _poll(self) -> InputError | None:
        for future, task in list(self._pending.items()):
            if task.status == "cancelled":
                return self._lost_scheduler()
            if task.status == "error":
                future.set_exception(task.exception(_ANSWER_SECONDS))
            elif task.status == "finished":
                try:
                    future.set_result(task.result(_ANSWER_SECONDS))
                except TimeoutError:  # its worker has just gone, and another may take over
                    break
            if future.done():
                del self._pending[future]
        if self._client.nthreads(callback_timeout=6 * _ANSWER_SECONDS):
            self._worker_seen = time.monotonic()
        elif time.monotonic() - self._worker_seen > _WITHOUT_WORKERS_SECONDS:
            return InputError(
                f"the Dask scheduler at {self._address} has no worker. Start one and run again."
            )
        return None

    def _lost_scheduler(self) -> InputError:
        return InputError(f"the Dask scheduler at {self._address} was lost. Run again to resume.")


@contextmanager
def _permit_in(folder: Path) -> Iterator[Path]:
    """Ends once the running cases have seen that the permit is gone."""
    running = folder.absolute() / ".running"
    shutil.rmtree(running, ignore_errors=True)  # of a batch that was killed, whose cases thereby stop too
    running.mkdir()
    permit = running / secrets.token_hex(8)
    permit.touch()
    try:
        yield permit
    finally:
        permit.unlink(missing_ok=True)
        deadline = time.monotonic() + _WIND_DOWN_SECONDS
        while any(running.glob("*")) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 4)
        shutil.rmtree(running, ignore_errors=True)


def _while_permitted(work: Work, item: Case, permit: Path) -> Any:
    def progress(share: float, activity: str) -> None:
        if not permit.exists():
            raise Cancelled

    # A case that Dask runs again takes over the sign that its killed worker left.
    sign = permit.with_suffix("." + hashlib.sha256(ascii(item.folder).encode()).hexdigest()[:16])
    try:
        sign.touch()
    except OSError as error:
        raise InputError(
            f"a Dask worker cannot write to {permit.parent.parent}: {error.strerror}."
        ) from error
    try:
        progress(0, "Starting")
        return work(item, progress)
    finally:
        sign.unlink(missing_ok=True)
