"""The model file: a zip of a JSON manifest, graphs and arrays, each with a checksum. Nothing in it is a pickle."""

from __future__ import annotations

import hashlib
import io
import json
import threading
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.files import atomic_write
from spectrasort.model.decision import Judge, clipping_length, plateaus
from spectrasort.model.engines import Engine, fastest, for_tables, open_engine
from spectrasort.model.manifest import FORMAT_VERSION, Manifest, Variant
from spectrasort.model.slots import overwrite
from spectrasort.schema import validate
from spectrasort.spectra.resample import Resampler
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.verdict import Decision, Verdict

MAX_UNPACKED_BYTES = 1 << 30
_MANIFEST, _SEAL = "manifest.json", "manifest.sha256"


class Model:
    """A trained model. It never changes: each `with_…` method returns a new one."""

    def __init__(self, manifest: Manifest, members: Mapping[str, bytes], source: str = "the model") -> None:
        self.manifest, self.source, self._members = manifest, source, dict(members)
        self.classes, self.wavelengths = manifest.classes, np.array(manifest.grid)
        self._engines: dict[str | None, Engine] = {}
        self._lock = threading.Lock()
        self._as_stored: bytes | None = None  # a later release may spell the same manifest with more fields

    @property
    def id(self) -> str:
        """Twelve hex digits that change with anything in the file."""
        return _digest(self._manifest_bytes())[:12]

    def predict(self, spectra: Spectra, variant: str | None = None, *, unclipped: bool = False) -> list[Decision]:
        """One decision a row, each from that row alone. `unclipped` is for rows that are known not to be saturated."""
        rows, judge = self.align(spectra), Judge(self.manifest)
        with self._lock:
            if variant not in self._engines:
                self._engines[variant] = self.table_engine(variant)
            decisions = judge.decide_all(*self._engines[variant].outputs(rows))
        clipped = plateaus(rows) >= clipping_length(self.manifest.exposure.longest_plateau, rows.shape[1])
        for index, decision in enumerate(decisions):
            if decision.verdict is Verdict.UNKNOWN:
                decision = decisions[index] = judge.explain(decision, rows[index])
            if clipped[index] and not unclipped and decision.verdict is not Verdict.DARK:
                decisions[index] = judge.blind(Verdict.SATURATED, decision.novelty)
        return decisions

    def align(self, spectra: Spectra) -> Array:
        """The values of `spectra` on this model's grid."""
        ours, theirs = self.manifest.signal, spectra.signal
        if ours and theirs and ours != theirs:
            raise InputError(f"{spectra.source} holds {theirs}, but the model was trained on {ours}.")
        values = self.resampler(spectra.wavelengths, spectra.unit, spectra.source)(spectra.values)
        if ours and spectra.percent not in (None, self.manifest.percent):
            return values / 100 if spectra.percent else values * 100
        return values

    def resampler(self, wavelengths: Array, unit: Unit, source: str) -> Resampler:
        grid = self.wavelengths.clip(*self.manifest.span) if self.manifest.span else self.wavelengths
        return Resampler.between(wavelengths, unit, grid, self.manifest.unit, source)

    def variant(self, name: str) -> Variant:
        if name not in self.manifest.variants:
            stored = some(list(self.manifest.variants))
            raise InputError(f"{self.source} has no variant {name}, only {stored}. `spectrasort export` adds more.")
        return self.manifest.variants[name]

    def graph(self, variant: str) -> bytes:
        """A whole ONNX or TFLite file."""
        return self._members[f"graphs/{self.variant(variant).file_name}"]

    def engine(self, variant: str | None = None, providers: Sequence[str] = ()) -> Engine:
        name = variant or self.manifest.default_variant
        return open_engine(self.variant(name).runtime, self.graph(name), providers)

    def table_engine(self, variant: str | None = None) -> Engine:
        """For many rows. A named variant runs exactly as on a line, and so does a default that is int8.

        A float default runs as batched ONNX where it can, which is several times quicker and only rounds otherwise.
        """
        if variant or self.variant(self.manifest.default_variant).precision == "int8":
            return self.engine(variant)
        graph = self.graph("onnx-float")
        return self.engine() if (batched := for_tables(graph)) == graph else open_engine("onnx", batched)

    def fastest_variant(self, providers: Sequence[str] = ()) -> str:
        """Measured on this machine. With `providers`, only the variants that can use them compete."""
        names = [name for name, v in self.manifest.variants.items() if v.runtime == "onnx" or not providers]
        if len(names) == 1:
            return names[0]
        return fastest({name: self.engine(name, providers) for name in names}, self.arrays("spectra")["values"][0])

    def arrays(self, folder: str) -> dict[str, Array]:
        """The arrays under `weights` or `spectra`, by name."""
        return {
            Path(name).stem: np.load(io.BytesIO(content), allow_pickle=False)
            for name, content in self._members.items()
            if name.startswith(f"{folder}/")
        }

    def with_manifest(self, **changes: Any) -> Model:
        return Model(self.manifest.model_copy(update=changes), self._members, self.source)

    def with_arrays(self, folder: str, arrays: Mapping[str, Array]) -> Model:
        return self._with_members({f"{folder}/{name}.npy": _npy(array) for name, array in arrays.items()})

    def with_variant(self, variant: Variant, graph: bytes) -> Model:
        model = self.with_manifest(variants=self.manifest.variants | {variant.name: variant})
        return model._with_members({f"graphs/{variant.file_name}": graph})

    def without_variant(self, name: str) -> Model:
        member = f"graphs/{self.variant(name).file_name}"
        variants = {other: variant for other, variant in self.manifest.variants.items() if other != name}
        default = self.manifest.default_variant.replace(name, f"{self.variant(name).runtime}-float")
        checksums = {other: digest for other, digest in self.manifest.checksums.items() if other != member}
        manifest = self.with_manifest(variants=variants, default_variant=default, checksums=checksums).manifest
        return Model(manifest, {other: self._members[other] for other in checksums}, self.source)

    def with_slots(self, tensors: Mapping[str, Array]) -> Model:
        """A child of this model with other values in some slots, in every variant and in the stored weights."""
        model = self.with_manifest(lineage=(*self.manifest.lineage, self.id))
        for name, variant in self.manifest.variants.items():
            model = model.with_variant(variant, overwrite(self.graph(name), variant.slots, tensors))
        return model.with_arrays("weights", {name: tensor.astype(np.float32) for name, tensor in tensors.items()})

    def save(self, path: str | PathLike[str]) -> None:
        manifest = self._manifest_bytes()
        members = {_MANIFEST: manifest, _SEAL: _digest(manifest).encode(), **dict(sorted(self._members.items()))}
        with atomic_write(Path(path)) as stream, zipfile.ZipFile(stream, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)  # undated, so equal models are equal files

    def _with_members(self, members: Mapping[str, bytes]) -> Model:
        checksums = self.manifest.checksums | {name: _digest(content) for name, content in members.items()}
        return Model(self.manifest.model_copy(update={"checksums": checksums}), {**self._members, **members})

    def _manifest_bytes(self) -> bytes:
        if self._as_stored:
            return self._as_stored
        return json.dumps(self.manifest.model_dump(mode="json"), indent=1, ensure_ascii=False).encode()


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model file and check every byte of it."""
    damaged = f"{path} is not a model file, or is damaged"
    again = "Copy it again from where it was trained."
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError("it unpacks to over 1 GiB, the limit")
            members = {member.filename: archive.read(member) for member in archive.infolist() if not member.is_dir()}
        text = members.pop(_MANIFEST)
        content = json.loads(text)
        version = int(content["format_version"])
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"{damaged} ({error}). {again}") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade spectrasort."
        )
    if members.pop(_SEAL, b"") != _digest(text).encode():
        raise InputError(f"{damaged}: {_MANIFEST} does not match its checksum. {again}")
    manifest = validate(Manifest, content, path)
    found = {name: _digest(member) for name, member in members.items()}
    if altered := sorted({name for name, _ in found.items() ^ manifest.checksums.items()}):
        raise InputError(f"{damaged}: {some(altered)} does not match its checksum. {again}")
    model = Model(manifest, members, str(path))
    model._as_stored = text
    return model


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
