"""Converting, quantizing, slotting and checking, the same way for each runtime."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple

import torch
from torch import nn

from spectrasort.errors import SpectrasortError
from spectrasort.model.engines import for_tables, open_engine, silenced
from spectrasort.model.manifest import Runtime, Variant
from spectrasort.model.slots import overwrite
from spectrasort_export.checks import Checker, Evidence
from spectrasort_export.placeholders import locate, with_placeholders

_RANGING_ROWS = 500


class Exported(NamedTuple):
    variant: Variant
    graph: bytes


class LeftOut(NamedTuple):
    name: str
    reason: str


def export(
    module: nn.Module,
    slots: Sequence[str],
    evidence: Evidence,
    runtime: Runtime,
    *,
    int8: bool = False,
    batches: bool = False,
) -> list[Exported | LeftOut]:
    """The float variant and, if asked, the int8 one.

    `module` maps `spectrum`, of shape (1, bands), to a dict of `probabilities`, `novelty` and `features`. `slots`
    are keys of its state. Only its submodule `body` is quantized, and that holds no slot. With `batches`, float
    ONNX can also take many rows a call, if it passes its check that way too.
    """
    stand_in, placeholders = with_placeholders(module.eval(), slots)
    values = {name: module.state_dict()[name].numpy() for name in slots}
    checker = Checker(module, evidence)

    def finish(blank: bytes, precision: Literal["float", "int8"], marked: bool = False) -> Exported | LeftOut:
        try:
            found = locate(blank, placeholders)
            graph = overwrite(blank, found, values)
            if marked:
                checker.check(open_engine(runtime, for_tables(graph)), precision)
            check = checker.check(open_engine(runtime, graph), precision)
        except (SpectrasortError, RuntimeError) as error:  # LiteRT cannot prepare an int8 layer that is always 0
            return LeftOut(f"{runtime}-{precision}", str(error))
        return Exported(Variant(runtime=runtime, precision=precision, slots=found, check=check), graph)

    with _quiet():
        converter = import_module(f"spectrasort_export.to_{runtime}")
        blank = converter.convert(stand_in, torch.tensor(evidence.rows[:1]))
        exact = finish(blank, "float")
        if isinstance(exact, LeftOut):
            return [exact]
        results: list[Exported | LeftOut] = [exact]
        if batches and runtime == "onnx":
            marked = finish(converter.marked_for_tables(blank), "float", marked=True)
            results = [marked] if isinstance(marked, Exported) else results
        if int8:
            fitted = evidence.rows[~evidence.held_out]
            ranging = fitted[:: 1 + len(fitted) // _RANGING_ROWS]
            results.append(finish(converter.quantize(exact.graph, blank, placeholders, ranging), "int8"))
        return results


@cache
def warm_up() -> None:
    """Load the ONNX converter, which takes seconds, for a caller that would otherwise be waiting."""
    with _quiet():
        import_module("spectrasort_export.to_onnx").convert(_Least().eval(), torch.zeros(1, 1))


class _Least(nn.Module):
    def forward(self, spectrum: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return spectrum + 1, spectrum + 2, spectrum + 3


@contextmanager
def _quiet() -> Iterator[None]:
    """The converters narrate on both streams, warn about their own internals, and set up logging their own way."""
    level, handlers = logging.root.manager.disable, logging.root.handlers[:]
    logging.disable(logging.WARNING)
    try:
        with silenced(), redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
        logging.root.handlers = handlers
