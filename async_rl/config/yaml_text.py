"""YAML for arguments that no schema of ours describes, such as an environment's. There, the text decides the type."""

import io
import re
from typing import Any

import yaml


class Loader(yaml.SafeLoader):
    pass


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_TUPLE = "tag:yaml.org,2002:python/tuple"
Loader.add_constructor(_TUPLE, lambda loader, node: tuple(loader.construct_sequence(node, deep=True)))  # type: ignore[arg-type]
Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
Dumper.add_representer(tuple, lambda dumper, values: dumper.represent_sequence(_TUPLE, values))
for each in (Loader, Dumper):  # PyYAML would read these as text
    each.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
    )
    each.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^None$"), "N")
# So that such a word is quoted.
Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(none|null)$", re.IGNORECASE), "nN")


def typed(node: yaml.Node | None) -> Any:
    return node and Loader("").construct_document(node)


def dump(values: Any) -> str:
    """A line for each key."""
    text = io.StringIO()
    dumper = Dumper(text, sort_keys=False, default_flow_style=True, allow_unicode=True, width=10**9)
    node = dumper.represent_data(values)
    node.flow_style = False  # type: ignore[attr-defined]
    dumper.open()
    dumper.serialize(node)
    dumper.close()
    return text.getvalue()
