"""Tables from MATLAB and NumPy files: arrays of the same length stand side by side."""

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError

from ...project.data import ReadingSettings
from .. import limits
from ..cells import key, tidy
from ..sources import Source, check_archive, unpacking
from ..table import Column, NoRowsError, Table, name_columns

_Arrays = dict[str, NDArray[Any]]
_Headings = list[list[str]]

_MATLAB_PACKED = 15
_RATES = {"fs", "rate", "ratehz", "samplerate", "samplingrate", "samplingfrequency"}
_NAMES = {"columns", "channels", "names", "header", "colheaders", "columnnames", "channelnames"}


def read_arrays(source: Source, settings: ReadingSettings) -> list[Table | NoRowsError]:
    arrays = dict(_flatten("", _load(source), depth=4))
    rates = [float(a.item()) for n, a in arrays.items() if _last(n) in _RATES and _is_rate(a)]
    names = [
        [tidy(str(cell)) for cell in arrays.pop(name).ravel()]
        for name in list(arrays)
        if _last(name) in _NAMES and arrays[name].dtype.kind == "U"
    ]
    names.append(list(settings.columns or ()))
    if settings.table:
        if settings.table not in arrays:
            raise NotwhoError(
                f"{source.place}: has no array {settings.table!r}. "
                f"Set read.table to one of: {', '.join(list(arrays)[:12])}."
            )
        arrays = {settings.table: arrays[settings.table]}

    by_length: dict[int, _Arrays] = {}
    for name, array in arrays.items():
        array = array.squeeze()
        if array.ndim in (1, 2) and array.size:
            # A recording has more samples than channels, whichever way it was stored.
            array = array.T if array.shape[0] < array.shape[-1] else array
            by_length.setdefault(len(array), {})[name] = array.reshape(len(array), -1)
    if not by_length:
        return [NoRowsError(f"{source.place}: has no array of samples by channels. Save one.")]
    # Calibrations and the like are far shorter than any sensor's samples.
    return [
        replace(_table(source, group, names, settings), stated_rates=rates[:1])
        for length, group in by_length.items()
        if length > 16 or length == max(by_length)
    ]


def _table(source: Source, arrays: _Arrays, given: _Headings, settings: ReadingSettings) -> Table:
    length = len(next(iter(arrays.values())))
    limits.check_shape(source.place, length, sum(array.shape[1] for array in arrays.values()))
    table = Table(source.place, source.name, [], np.arange(1, length + 1), settings)
    for name, array in arrays.items():
        width = array.shape[1]
        headings = next((option for option in given if len(option) == width), None)
        group, _, own = name.rpartition(".")
        if width == 1 and name:
            columns = [Column.headed(own, group=group)]
        elif headings:
            columns = [Column.headed(heading, group=name) for heading in headings]
        elif len(arrays) == 1 and width != 3:
            columns, table.has_names = name_columns(source.place, width, settings.columns), False
        else:
            ends = "xyz" if width == 3 else [str(number + 1) for number in range(width)]
            columns = [Column.headed(f"{own or 'column'}_{end}", group=group) for end in ends]
        for column, values in zip(columns, array.T, strict=True):
            column.blocks = [values.astype(object if values.dtype.kind == "U" else np.float64)]
        table.columns += columns
    return table


def _load(source: Source) -> Any:
    place, content = source.place, source.read(limits.BOOK_BYTES)
    with unpacking(place):
        if source.suffix == ".mat":
            from scipy.io import loadmat

            if content.startswith(b"MATLAB 7.3"):
                raise NotwhoError(f"{place}: is in MATLAB's 7.3 format. Save it with -v7.")
            limits.check_size(place, sum(_unpacked_sizes(content)), limits.BOOK_BYTES, len(content))
            return loadmat(BytesIO(content), simplify_cells=True)
        if source.suffix == ".npy":
            return np.load(BytesIO(content), allow_pickle=False)
        check_archive(place, content).close()
        return dict(np.load(BytesIO(content), allow_pickle=False))


def _unpacked_sizes(content: bytes) -> Iterator[int]:
    """Of a MAT-file's packed variables. Each begins with a tag that holds its type and size."""
    tag = {b"IM": "<II", b"MI": ">II"}.get(content[126:128])
    at = 128
    while tag and at + 8 <= len(content):
        kind, size = struct.unpack_from(tag, content, at)
        if kind == _MATLAB_PACKED:
            opening = zlib.decompressobj().decompress(content[at + 8 : at + 8 + min(size, 4096)], 8)
            yield struct.unpack(tag, opening)[1]
        at += 8 + size


def _flatten(name: str, value: Any, depth: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """Arrays of numbers or text, with those in structures named `outer.inner`."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, dict):
        for field, inner in value.items():
            if depth and not field.startswith("__"):
                yield from _flatten(f"{name}.{field}".lstrip("."), inner, depth - 1)
    elif isinstance(value, np.ndarray | int | float):
        array = np.asarray(value)
        is_text = array.dtype == object and all(isinstance(cell, str) for cell in array.flat)
        if is_text or array.dtype.kind in "SM":
            array = array.astype(str)
        if array.dtype.kind in "biufU":
            yield name, array


def _last(name: str) -> str:
    return key(name.rpartition(".")[2])


def _is_rate(array: NDArray[Any]) -> bool:
    return array.size == 1 and array.dtype.kind in "iuf" and 0 < array.item() < math.inf
