"""Running jobs on this machine's cores or on a Dask cluster, and storing each as it finishes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
from tqdm.auto import tqdm

from pgeda.models.errors import InputError
from pgeda.studies.jobs import Job, perform
from pgeda.studies.store import Store


@dataclass(frozen=True)
class Workers:
    store: Store
    count: int | None
    scheduler: str | None
    progress: bool

    def _finished(self, jobs: dict[str, Job]) -> Iterator[tuple[str, dict[str, Any]]]:
        if self.scheduler is None:
            count = min(self.count or joblib.cpu_count(), len(jobs))
            pool = joblib.Parallel(
                count, return_as="generator_unordered", batch_size=1, pre_dispatch="8*n_jobs", max_nbytes=None
            )
            yield from pool(joblib.delayed(perform)(*item) for item in jobs.items())
            return
        try:
            from distributed import Client, as_completed
        except ImportError:
            raise InputError("a scheduler needs Dask: install pgeda with the extra [dask]") from None
        with Client(self.scheduler, set_as_default=False) as client:
            futures = [client.submit(partial(perform, *item), pure=False) for item in jobs.items()]
            for future in as_completed(futures, loop=client.loop):
                yield future.result()

    def outcomes(self, jobs: Sequence[Job], label: str) -> list[dict[str, Any]]:
        """Each job's outcome, from the store if it is there. A job that failed before is tried again."""
        keys = [job.key(self.store.package_version) for job in jobs]
        known = {key: outcome for key in keys if (outcome := self.store.get(key)) and "error" not in outcome}
        if missing := {key: job for key, job in zip(keys, jobs) if key not in known}:
            total = len(known) + len(missing)
            for key, outcome in tqdm(
                self._finished(missing), label, total, initial=len(known), leave=False, disable=not self.progress
            ):
                self.store.put(key, missing[key].seed, missing[key].description(), outcome)
                known[key] = outcome
        return [known[key] for key in keys]
