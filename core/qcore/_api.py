"""The public names of `qcore`."""

from qcore._arrays import Array, Complex, Indices, Real, namespace
from qcore._bases import basis, basis_labels, join_label, split_label
from qcore._born import Born
from qcore._circuit import Circuit, Gate, Parameter
from qcore._context import Context, progress
from qcore._counts import Counts
from qcore._data import derive_seed, digest, plain, spreadsheet_text
from qcore._device import connect
from qcore._errors import BackendError, InputError, JobFailedError, QcoreError, TransientError, suggest
from qcore._estimate import Estimate, Quantity, Record
from qcore._executors import workers
from qcore._fit import fit, usable
from qcore._gates import gell_mann, is_rotation, named_matrix, rotation_matrix
from qcore._job import Job
from qcore._limits import LIMITS, check_limit
from qcore._lowering import euler_angles, lower
from qcore._metrics import as_state, density_matrix, entropy, fidelity, partial_trace, purity, shannon_entropy
from qcore._options import ArrayOption, FileOption, Options, open_plugin
from qcore._protocols import (
    AdaptiveEstimator,
    Analysis,
    Ansatz,
    Backend,
    Capabilities,
    CloudBackend,
    Comparison,
    CompilingBackend,
    DifferentiableBackend,
    Estimator,
    Experiment,
    Plan,
    PlanningEstimator,
    ProblemTable,
    Wrapper,
)
from qcore._readers import read_circuit, read_counts, read_target
from qcore._registry import register, specs
from qcore._request import Request, readout_counts
from qcore._run_directory import Run, read_run
from qcore._runner import design, quote, run
from qcore._settings import Settings
from qcore._shift import ParameterShift, shift_rule
from qcore._state_table import StateTable
from qcore._states import ideal_state, light_cone, named_circuit
from qcore._storage import read_array, reading, writing
from qcore._text import key_values, print_results
from qcore._work import Quote

__all__ = [
    "LIMITS",
    "AdaptiveEstimator",
    "Analysis",
    "Ansatz",
    "Array",
    "ArrayOption",
    "Backend",
    "BackendError",
    "Born",
    "Capabilities",
    "Circuit",
    "CloudBackend",
    "Comparison",
    "CompilingBackend",
    "Complex",
    "Context",
    "Counts",
    "DifferentiableBackend",
    "Estimate",
    "Estimator",
    "Experiment",
    "FileOption",
    "Gate",
    "Indices",
    "InputError",
    "Job",
    "JobFailedError",
    "Options",
    "Parameter",
    "ParameterShift",
    "Plan",
    "PlanningEstimator",
    "ProblemTable",
    "QcoreError",
    "Quantity",
    "Quote",
    "Real",
    "Record",
    "Request",
    "Run",
    "Settings",
    "StateTable",
    "TransientError",
    "Wrapper",
    "as_state",
    "basis",
    "basis_labels",
    "check_limit",
    "connect",
    "density_matrix",
    "derive_seed",
    "design",
    "digest",
    "entropy",
    "euler_angles",
    "fidelity",
    "fit",
    "gell_mann",
    "ideal_state",
    "is_rotation",
    "join_label",
    "key_values",
    "light_cone",
    "lower",
    "named_circuit",
    "named_matrix",
    "namespace",
    "open_plugin",
    "partial_trace",
    "plain",
    "print_results",
    "progress",
    "purity",
    "quote",
    "read_array",
    "read_circuit",
    "read_counts",
    "read_run",
    "read_target",
    "reading",
    "readout_counts",
    "register",
    "rotation_matrix",
    "run",
    "shannon_entropy",
    "shift_rule",
    "specs",
    "split_label",
    "spreadsheet_text",
    "suggest",
    "usable",
    "workers",
    "writing",
]
