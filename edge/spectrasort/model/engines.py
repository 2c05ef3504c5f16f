"""ONNX Runtime and LiteRT behind one shape: fill `spectrum`, call `run`, read the outputs."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.model.manifest import Runtime
from spectrasort.spectra.spectra import Array

INPUT = "spectrum"
OUTPUTS = ("probabilities", "novelty", "features")
ROWS_AT_ONCE, BATCH_MARK = 64, "DATA_BATCH"
_INT8_MUST_TAKE_UNDER = 0.9  # of float's time: a tie is not worth any loss of precision


@dataclass(frozen=True, eq=False)
class Engine:
    """One graph on one thread. The arrays are the runtime's own buffers, so a call copies and allocates nothing."""

    run: Callable[[], object]
    spectrum: Array
    probabilities: Array
    novelty: Array
    features: Array

    def outputs(self, rows: Array) -> tuple[Array, Array]:
        """Probabilities and novelty."""
        probabilities, novelty = self.collect(rows, self.probabilities, self.novelty)
        return probabilities, novelty[:, 0]

    def collect(self, rows: Array, *buffers: Array) -> list[Array]:
        """What each buffer holds for each row. Every call is full, so a row is rounded alike whatever is beside it."""
        at_once = len(self.novelty)
        calls = -(-len(rows) // at_once)
        padded = np.zeros((calls * at_once, rows.shape[1]), np.float32)
        with np.errstate(over="ignore"):
            padded[: len(rows)] = rows
        pairs = [(np.empty((calls, len(buffer))), buffer) for buffer in buffers]
        for index, values in enumerate(padded.reshape(calls, len(self.spectrum))):
            self.spectrum[:] = values
            self.run()
            for result, buffer in pairs:
                result[index] = buffer
        return [result.reshape(-1, len(buffer) // at_once)[: len(rows)] for result, buffer in pairs]


def open_engine(runtime: Runtime, graph: bytes, providers: Sequence[str] = ()) -> Engine:
    """`providers` are ONNX Runtime execution providers, in order of preference."""
    return _onnx(graph, providers) if runtime == "onnx" else _litert(graph)


def for_tables(onnx_graph: bytes) -> bytes:
    """The graph for `ROWS_AT_ONCE` rows a call, if its ends are marked as batches. Any other is unchanged."""
    # A protobuf dimension is its size and then its mark. The device has no library to parse one with.
    one, many = (bytes([0x08, rows, 0x1A, len(BATCH_MARK)]) + BATCH_MARK.encode() for rows in (1, ROWS_AT_ONCE))
    return onnx_graph.replace(one, many)


def fastest(engines: Mapping[str, Engine], spectrum: Array, calls: int = 40) -> str:
    """The name of the quickest variant here. Calls take turns and are paced, as on a line."""
    times: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(calls if len(engines) > 1 else 1):
        for name, engine in engines.items():
            time.sleep(0.001)
            started = time.perf_counter()
            engine.spectrum[:] = spectrum
            engine.run()
            times[name].append(time.perf_counter() - started)
    return min(times, key=lambda name: median(times[name]) / (_INT8_MUST_TAKE_UNDER if "int8" in name else 1))


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what native libraries write to standard error."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)


def _onnx(graph: bytes, providers: Sequence[str]) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
    options.log_severity_level = 3
    usable = onnxruntime.get_available_providers()
    if set(providers) <= set(usable):
        session = onnxruntime.InferenceSession(graph, options, list(providers) or ["CPUExecutionProvider"])
        usable = session.get_providers()  # it drops a provider whose libraries do not load
    if missing := [name for name in providers if name not in usable]:
        raise InputError(f"ONNX Runtime cannot use {some(missing)} here. Install a build that has it, or leave it out.")
    buffers = {end.name: np.zeros(end.shape, np.float32) for end in session.get_inputs() + session.get_outputs()}
    binding = session.io_binding()
    binding.bind_cpu_input(INPUT, buffers[INPUT])
    for name in OUTPUTS:
        binding.bind_output(name, "cpu", 0, np.float32, buffers[name].shape, buffers[name].ctypes.data)

    def copy_and_run() -> None:
        binding.bind_cpu_input(INPUT, buffers[INPUT])  # a GPU takes its copy of the input when it is bound
        session.run_with_iobinding(binding)

    run = copy_and_run if providers else partial(session.run_with_iobinding, binding)
    return Engine(run, *(buffers[name].reshape(-1) for name in (INPUT, *OUTPUTS)))


def _litert(graph: bytes) -> Engine:
    from ai_edge_litert.interpreter import Interpreter

    with silenced():
        interpreter = Interpreter(model_content=graph, num_threads=1)
        signature = interpreter.get_signature_runner()
        tensors = signature.get_input_details() | signature.get_output_details()
        del signature
        interpreter.allocate_tensors()

    def buffer(name: str) -> Array:
        # `invoke` refuses to run while a view from `tensor` is alive, in case tensors move. Ours have fixed shapes
        # and are allocated once, so a plain pointer stays valid for as long as `run` holds the interpreter.
        view = interpreter.tensor(tensors[name]["index"])()
        memory = (ctypes.c_float * view.size).from_address(view.ctypes.data)
        vars(memory)["owner"] = interpreter
        return np.frombuffer(memory, np.float32)

    return Engine(interpreter.invoke, *map(buffer, (INPUT, *OUTPUTS)))
