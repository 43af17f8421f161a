"""The examples in the public docstrings. They build on each other, as in one session."""

import doctest
import inspect

import pytest

import sysid_cli
from sysid_cli import FittedModel

METHODS = [each for name, each in vars(FittedModel).items() if not name.startswith("_")]
SESSIONS = {
    "a model": [sysid_cli.fit, *METHODS, sysid_cli.load, sysid_cli.Prediction],
    "an experiment": [sysid_cli.run, sysid_cli.plot, sysid_cli.Results],
    "a stream": [sysid_cli.Stream],
}


@pytest.mark.filterwarnings("ignore::sysid_cli.ExtrapolationWarning")
@pytest.mark.parametrize("session", SESSIONS)
def test_the_examples_give_what_they_show(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n\n".join(map(inspect.getdoc, SESSIONS[session]))
    examples = doctest.DocTestParser().get_doctest(text, {"sysid_cli": sysid_cli}, session, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted and not outcome.failed


def test_every_public_name_but_the_errors_has_an_example_that_is_run():
    run = [each for session in SESSIONS.values() for each in session]
    for name in set(sysid_cli.__all__) - {"FittedModel"}:
        public = getattr(sysid_cli, name)
        if not (inspect.isclass(public) and issubclass(public, Exception)):
            assert public in run and ">>>" in public.__doc__, name
