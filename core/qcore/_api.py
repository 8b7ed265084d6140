"""The public names of `qcore`."""

from qcore._arrays import Array, Complex, Indices, Real, namespace
from qcore._bases import basis, basis_labels, join_label, split_label
from qcore._born import Born
from qcore._circuit import Circuit, Gate, Parameter
from qcore._context import Context, progress
from qcore._counts import Counts
from qcore._errors import BackendError, InputError, JobFailedError, QcoreError, TransientError, suggest
from qcore._estimate import Estimate, Quantity
from qcore._gates import gell_mann, is_rotation, named_matrix, rotation_matrix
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
from qcore._registry import register, specs
from qcore._request import Request, readout_counts
from qcore._settings import Settings
from qcore._shift import ParameterShift, shift_rule
from qcore._states import ideal_state, light_cone, named_circuit
from qcore._storage import derive_seed, digest, plain, read_array, reading, spreadsheet_text, writing

__all__ = [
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
    "JobFailedError",
    "LIMITS",
    "Options",
    "Parameter",
    "ParameterShift",
    "Plan",
    "PlanningEstimator",
    "ProblemTable",
    "QcoreError",
    "Quantity",
    "Real",
    "Request",
    "Settings",
    "TransientError",
    "Wrapper",
    "as_state",
    "basis",
    "basis_labels",
    "check_limit",
    "density_matrix",
    "derive_seed",
    "digest",
    "entropy",
    "euler_angles",
    "fidelity",
    "gell_mann",
    "ideal_state",
    "is_rotation",
    "join_label",
    "light_cone",
    "lower",
    "named_circuit",
    "named_matrix",
    "namespace",
    "open_plugin",
    "partial_trace",
    "plain",
    "progress",
    "purity",
    "read_array",
    "reading",
    "readout_counts",
    "register",
    "rotation_matrix",
    "shannon_entropy",
    "shift_rule",
    "specs",
    "split_label",
    "spreadsheet_text",
    "suggest",
    "writing",
]
