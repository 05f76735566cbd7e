"""Pickling for other processes, which may never run the script or notebook that defines a class."""

import io
from annotationlib import Format, get_annotations
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        try:
            return super().reducer_override(value)
        except NameError:  # cloudpickle evaluates annotations, which may name what only a type checker imports
            value.__annotations__ = get_annotations(value, format=Format.STRING)
            return super().reducer_override(value)


def pickled(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
