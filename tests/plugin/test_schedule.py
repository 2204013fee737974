import threading
from math import inf

import pytest

from dsh_keeper.plugin.schedule import Pace, Schedule, Timetable
from rig.waiting import until

PACE = Pace(debounce=2, window=30)


def after(result, changes=()):
    """A timetable whose last run ended at 100."""
    times = Timetable()
    times.started()
    times.ended(100, result)
    for moment in changes:
        times.changed(moment)
    return times


def test_a_run_is_due_at_the_start():
    assert Timetable().due(PACE) == -inf


@pytest.mark.parametrize(
    ("result", "changes", "pace", "due"),
    [
        pytest.param("published", [], PACE, inf, id="nothing changed"),
        pytest.param("published", [200], PACE, 202, id="debounced"),
        pytest.param("published", [200, 201], PACE, 203, id="the latest change counts"),
        pytest.param("published", [101], PACE, 130, id="put off until the window opens"),
        pytest.param("nothing", [101], PACE, 103, id="an empty run starts no window"),
        pytest.param("published", range(200, 300), PACE, 230, id="an agent that never pauses"),
        pytest.param("published", [], Pace(0, 0, period=60), 160, id="periodic"),
        pytest.param("failed", [], PACE, 102, id="retried with no further change"),
    ],
)
def test_the_next_run_is_due(result, changes, pace, due):
    assert after(result, changes).due(pace) == due


def test_retries_back_off_up_to_five_minutes_whatever_changes():
    times, waits = Timetable(), []
    for _ in range(10):
        times.started()
        times.ended(0, "failed")
        times.changed(0)
        waits.append(times.due(Pace(0, 0)))
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]


def test_changes_during_a_run_cause_exactly_one_more():
    runs, release = [], threading.Event()

    def job():
        runs.append(release.is_set())
        release.wait()
        return "published"

    schedule = Schedule(job, lambda: Pace(0, 0))
    schedule.start()
    until(lambda: runs)
    for _ in range(50):
        schedule.changed()
        schedule.at_once()
    release.set()
    until(lambda: len(runs) > 1)
    schedule.stop()
    assert runs == [False, True]
