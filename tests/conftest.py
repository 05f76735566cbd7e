import pytest
from helpers import toy, train
from hypothesis import settings

from networks.local import use_one_core

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
use_one_core()


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["thread", "process"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def matching_run(tmp_path_factory):
    """A run that has learned the Matching toy. Tests only read it."""
    folder = tmp_path_factory.mktemp("matching") / "run"
    train(toy("Matching"), run_dir=folder, total_steps=6000)
    return folder


@pytest.fixture(scope="session")
def breakout_run(tmp_path_factory):
    """A few untrained games of Breakout. Tests only read it."""
    folder = tmp_path_factory.mktemp("breakout") / "run"
    train("breakout", run_dir=folder, total_steps=1200, envs_per_learner=2, backend="process", record_best_games=2)
    return folder
