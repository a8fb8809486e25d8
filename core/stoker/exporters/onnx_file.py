"""A whole model as an ONNX file: one input for each column or one for the spectra, one output for each target.

A table's input is a vector of doubles with NaN for a gap, or of strings with `""`. The group column is an input where
it picks the blend, and the spectra are the matrix `spectra`. The metadata has `model`, `process`, `units` and `bases`,
and for spectra `signal` and `wavelengths_nm` or `band_numbers`. The graph uses opset 20, and `ai.onnx.ml` 5 for trees,
in double precision.
"""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime

from stoker.exporters.onnx_graph import SPECTRA, Graph
from stoker.exporters.tracing import Trace
from stoker.model import Model
from stoker.runtime import Array
from stoker.runtime.operations import translate


def to_onnx(model: Model, targets: Sequence[str]) -> bytes:
    """The content of an ONNX file that predicts these targets."""
    graph, trace = Graph(), Trace(model, targets)
    results = [np.where(trace.usable, value, np.nan) for value in trace.values.values()]
    outputs = dict(zip(trace.values, translate([*results, *trace.inputs], graph.apply), strict=False))
    columns = [*model.inputs, *(column for column in model.targets if column.name in targets)]
    labels = {column.name: column.label for column in columns}
    metadata = {
        "model": model.reference,
        "process": model.process,
        "units": json.dumps({column.name: column.unit for column in columns}),
        "bases": json.dumps({column.name: column.basis for column in columns}),
    }
    if model.spectrum:
        labels[SPECTRA] = f"{model.spectrum.signal or 'spectra'} at the bands in the metadata"
        key = "band_numbers" if model.spectrum.numbered else "wavelengths_nm"
        metadata |= {key: json.dumps(model.spectrum.axis.tolist()), "signal": model.spectrum.signal}
    return graph.to_bytes(outputs, labels, metadata)


def run_onnx(content: bytes, inputs: Mapping[str, Array], x: Array) -> dict[str, Array]:
    """The file's outputs for named inputs, or for the spectra `x`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    given = {port.name: np.ascontiguousarray(inputs.get(port.name, x)) for port in session.get_inputs()}
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, given), strict=True))
