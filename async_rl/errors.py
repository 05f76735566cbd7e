"""The ways in which a command ends early, and help with wording them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher


class BadInput(ValueError):
    """A config, file or argument is wrong. The message says what to change. Exit status 2."""


class RunFailed(RuntimeError):
    """Training broke off. The last good checkpoint is untouched. Exit status 1."""


class StopTraining(Exception):
    """Raised by a callback, it ends the run cleanly: all is saved, and the status is `stopped`."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a misspelt word, or nothing if no choice is near."""
    likeness = {choice: SequenceMatcher(None, choice.lower(), word.lower()).ratio() for choice in choices}
    best = max(likeness, key=likeness.__getitem__, default="")  # of equals, the first
    return f"; did you mean {best}?" if likeness.get(best, 0) >= 0.6 else ""


@contextmanager
def about_key(key: str) -> Iterator[None]:
    """Turns whatever goes wrong in trying out a key's value into bad input that names the key."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{key}: {error}") from error
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise BadInput(f"{key}: {cause}") from error
