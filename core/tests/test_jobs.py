from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from multiprocessing import get_context

import pytest
import toy

from wavepass import Settings, run_files

SETTINGS = Settings(pipeline="obey", plugin_files=(toy.__file__,), channels=None)


@contextmanager
def dask_executor():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with (
        LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


EXECUTORS = {
    "none": nullcontext,
    "threads": lambda: ThreadPoolExecutor(3),
    "processes": lambda: ProcessPoolExecutor(2, get_context("spawn")),
    "dask": dask_executor,
}


@pytest.mark.parametrize("kind", EXECUTORS)
def test_results_come_in_order_and_a_bad_file_fails_alone(tmp_path, kind):
    words = ["a", "crash", "b", "refuse", "c", "d"]
    for word in words:
        (tmp_path / f"{word}.toy").write_text(toy.source(word))
    paths = [tmp_path / f"{word}.toy" for word in [*words, "absent"]]
    with EXECUTORS[kind]() as executor:
        results = list(run_files(paths, SETTINGS, executor, ahead=3))
        paths[0].write_text(toy.source("edited"))
        (again,) = run_files(paths[:1], SETTINGS, executor)
    assert [result.file for result in results] == list(map(str, paths))
    assert [result.exit_status for result in results] == [0, 1, 0, 1, 0, 0, 1]
    assert [result.text for result in results if result.text] == [toy.source(word, "obeyed") for word in "abcd"]
    assert "plugin 'toy.py' crashed" in results[1].error
    assert [event["step"] for event in results[1].events] == ["obeying"]
    assert again.text == toy.source("edited", "obeyed")


class LosesItsFirstJob(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        if self.submitted > 1:
            return super().submit(*arguments)
        lost = Future()
        lost.set_exception(ConnectionError("gone"))
        return lost


def test_a_lost_job_fails_alone_and_few_files_are_held_at_once(tmp_path):
    (tmp_path / "k.toy").write_text(toy.source())
    with LosesItsFirstJob() as executor:
        results = run_files([tmp_path / "k.toy"] * 10, SETTINGS, executor, ahead=2)
        assert "its worker failed: ConnectionError('gone')" in next(results).error
        assert executor.submitted == 2
        assert [result.exit_status for result in results] == [0] * 9
