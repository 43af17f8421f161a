import io
import sys
import time

import pytest

from sysid_cli.runtime import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("step", [lambda: progress.working("slow"), lambda: progress.progress_bar("slow", 5, True)])
def test_a_terminal_is_redrawn_while_nothing_finishes(step, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    monkeypatch.setattr(progress, "TICK", 0.01)
    deadline = time.monotonic() + 20
    with step():
        while screen.getvalue().count("slow") < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
    assert screen.getvalue().count("slow") >= 3


def test_a_log_gets_no_clock(capsys):
    with progress.working("slow") as step:
        step.set_description_str("slower")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("tick", "rounds"), [(1e6, []), (-1, ["networks:   0% [00:00]"])])
def test_a_search_logs_its_share_and_only_the_rounds_that_follow_a_wait(capsys, monkeypatch, tick, rounds):
    monkeypatch.setattr(progress, "TICK", tick)
    with progress.progress_bar("survey", 100, True, counts_trials=False) as bar:
        bar.set_description_str("networks")
    assert capsys.readouterr().err.splitlines() == ["survey:   0% [00:00]", *rounds]
