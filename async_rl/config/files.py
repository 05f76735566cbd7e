"""Reads config files and `key=value` overrides. Values stay text until the schema says what they are."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from async_rl.config import yaml_text
from async_rl.errors import BadInput, nearest
from async_rl.paths import user_path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_MOST_BYTES, _MOST_DEPTH, _MOST_VALUES = 250_000, 32, 100_000


def shipped_configs() -> dict[str, Path]:
    return {file.relative_to(SHIPPED).as_posix().removesuffix(".yaml"): file for file in SHIPPED.rglob("*.yaml")}


def find_config(name: str | Path) -> Path:
    """The file at this path, or the shipped config of this name."""
    path = user_path(name)
    if path.exists() and not path.is_dir():
        return path
    shipped = shipped_configs()
    short_name = path.as_posix().removeprefix("configs/").removesuffix(".yaml")
    if short_name not in shipped:
        hint = nearest(short_name, shipped) or f"; the shipped ones are {', '.join(sorted(shipped))}"
        raise BadInput(f"{name} is no config file and no shipped config{hint}")
    return shipped[short_name]


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise BadInput(f"{path} has more than {_MOST_BYTES:,} bytes, which is the limit for a config")
        root = _compose(content, str(path))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {_describe(error)}") from error
    if root is None:
        raise BadInput(f"{path} is empty; it needs at least an env key, as in 'env: breakout'")
    if not isinstance(root, yaml.MappingNode):
        raise BadInput(f"{path} should have a 'key: value' on each line, with a space after the colon")
    return _unique(((str(key.value), _value(str(key.value), node)) for key, node in root.value), f"in {path}")


def read_config(path: Path) -> dict[str, Any]:
    """The keys to start a run from. A run's own config starts another like it, in another folder."""
    return {key: value for key, value in read_file(path).items() if not (key == "run_dir" and is_a_runs_config(path))}


def is_a_runs_config(path: Path) -> bool:
    return path.name == "config.yaml" and path.with_name("episodes.csv").exists()


def read_overrides(words: Iterable[str]) -> dict[str, Any]:
    return {key: read_value(key, text) for key, text in split_overrides(words).items()}


def split_overrides(words: Iterable[str]) -> dict[str, str]:
    return _unique(map(_split, words), "on the command line")


def _split(word: str) -> tuple[str, str]:
    key, equals, text = (part.strip() for part in word.partition("="))
    if not key or not equals:
        raise BadInput(f"'{word}' should have the form key=value")
    if not text:
        raise BadInput(f"{key}: has no value; write {key}=null for none")
    return key, text


def read_value(key: str, text: str) -> Any:
    if not (text.startswith(("[", "{")) or "." in key) or key == "run_dir":
        return _text_or_none(text)
    try:
        return _value(key, _compose(text, key))
    except yaml.YAMLError as error:
        if not text.startswith(("[", "{")):
            return text
        raise BadInput(f"{key}: {text} is no list, like [1, 2], and no mapping, like {{size: 5}}") from error


def _compose(text: str | bytes, name: str) -> yaml.Node | None:
    """Aliases can make a few lines stand for billions of values."""
    too_large = BadInput(f"{name} is nested more than {_MOST_DEPTH} deep, or has more than {_MOST_VALUES:,} values")
    try:
        root: yaml.Node | None = yaml.compose(text, yaml_text.Loader)
    except RecursionError:
        raise too_large from None
    level, total = [root], 0
    for _ in range(_MOST_DEPTH):
        level = list(islice((child for node in level for child in _children(node)), _MOST_VALUES + 1))
        if (total := total + len(level)) > _MOST_VALUES:
            raise too_large
    if level:
        raise too_large
    return root


def _children(node: yaml.Node | None) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return (each for pair in node.value for each in pair)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _value(key: str, node: yaml.Node | None) -> Any:
    """Inside a mapping, no schema says what a value is, so there YAML does."""
    if isinstance(node, yaml.MappingNode) or "." in key:
        _refuse_twins(key, node)
        try:
            return yaml_text.typed(node)
        except (yaml.YAMLError, ValueError) as error:
            raise BadInput(f"{key}: {getattr(error, 'problem', error)}") from error
    if isinstance(node, yaml.SequenceNode):
        return [_value(key, item) for item in node.value]
    if node is None or getattr(node, "style", None):
        return node and node.value
    return yaml_text.typed(node) if node.value.lower().lstrip("+-") == ".inf" else _text_or_none(node.value)


def _refuse_twins(key: str, node: yaml.Node | None) -> None:
    if isinstance(node, yaml.MappingNode):
        for name, inner in _unique(((f"{key}.{name.value}", inner) for name, inner in node.value), "").items():
            _refuse_twins(name, inner)


def _text_or_none(text: str) -> str | None:
    return None if text.lower() in ("", "~", "null", "none") else text


def _unique(pairs: Iterable[tuple[str, Any]], where: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise BadInput(f"{key}: is given twice {where}".strip())
        values[key] = value
    return values


def _describe(error: yaml.YAMLError) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        before, odd_space, _ = (error.problem_mark.buffer or "").partition(":\N{NO-BREAK SPACE}")
        if odd_space:  # pasted from a web page; YAML stumbles only on a later line
            return f"line {len((before + ':').splitlines())} has a no-break space after the colon; type a plain one"
        snippet = (error.problem_mark.get_snippet(indent=2) or "").splitlines()[0]
        return f"line {error.problem_mark.line + 1}: {error.problem}:{snippet}"
    return f"{str(error).splitlines()[0]}; save it as UTF-8"
