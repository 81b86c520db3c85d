"""A Dask cluster as a plain executor, for suites and sweeps alike."""

from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ...sim.errors import SettingError
from ..runs.run_id import own_source

if TYPE_CHECKING:
    from distributed import Client

ClusterLike: TypeAlias = "str | Client"
"""The address of a Dask scheduler, or a client that is connected to one."""

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 30


@dataclass(frozen=True)
class Cluster:
    """A Dask cluster whose workers run this version of tradetrial."""

    executor: Executor
    workers: int
    threads: int
    """Over all the workers."""


@contextmanager
def connect(cluster: ClusterLike, shared: Path | None = None) -> Generator[Cluster]:
    """Join a scheduler by its address, or use a `Client`. All workers must see `shared`."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingError("A cluster needs Dask: pip install 'tradetrial[cluster]'.") from None
    if isinstance(cluster, Client):
        yield _checked(cluster, shared)
        return
    if not cluster:
        # Dask would take no address as a wish for a new cluster, open to the network.
        raise SettingError("Give the address of a Dask scheduler, such as tcp://127.0.0.1:8786.")
    try:
        client = Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise SettingError(
            f"Cannot reach a Dask scheduler at {cluster}. Give its address, such as "
            "tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield _checked(client, shared)


def _checked(client: Any, shared: Path | None) -> Cluster:
    # Dask types these methods of a `Client` as coroutines, which they are only in async code.
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise SettingError("The cluster has no workers. Start one with `dask worker`.") from None
    for worker, answer in client.run(_inspect, shared, on_error="return").items():
        if isinstance(answer, Exception) or answer[0] != own_source():
            raise SettingError(f"The worker {worker} needs this same version of tradetrial.")
        if not answer[1]:
            raise SettingError(
                f"The worker {worker} cannot see {shared}. Put the store on a path that all the "
                "workers share."
            )
    threads: dict[str, int] = client.nthreads()
    return Cluster(client.get_executor(pure=False), len(threads), sum(threads.values()))


def _inspect(shared: Path | None) -> tuple[str, bool]:
    return own_source(), shared is None or shared.exists()
