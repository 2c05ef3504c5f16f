"""Adding variants to a model, from the weights and spectra that it carries."""

from collections.abc import Sequence

from spectrasort.errors import SpectrasortError
from spectrasort.model.file import Model
from spectrasort.model.manifest import Runtime
from spectrasort_export import Evidence, LeftOut, export
from spectrasort_training.graph import Graph
from spectrasort_training.layers import Layer, rebuild


def graph_of(model: Model) -> Graph:
    graph: Graph = rebuild(model.manifest.layers, model.arrays("weights"))
    return graph


def add_variants(model: Model, runtimes: Sequence[Runtime], *, int8: bool) -> tuple[Model, dict[str, str]]:
    """The model with every variant that passed its check, and the reason for each int8 one that did not."""
    graph, stored, left_out = graph_of(model), model.arrays("spectra"), {}
    evidence = Evidence(stored["values"], stored["truth"], stored["held_out"], model.classes, model.manifest.thresholds)
    batches = all(layer.batches for layer in graph.modules() if isinstance(layer, Layer))
    for runtime in runtimes:
        for result in export(graph, graph.slots, evidence, runtime, int8=int8, batches=batches):
            if not isinstance(result, LeftOut):
                model = model.with_variant(*result)
            elif result.name.endswith("int8"):
                left_out[result.name] = result.reason
                model = model.without_variant(result.name) if result.name in model.manifest.variants else model
            else:
                raise SpectrasortError(
                    f"The {result.name} graph failed its check: {result.reason}. Try another recipe."
                )
    return model.with_manifest(default_variant=model.fastest_variant()), left_out
