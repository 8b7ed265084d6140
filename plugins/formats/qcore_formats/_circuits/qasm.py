"""Turns an OpenQASM program into a circuit. The whole program is sized before any gate is expanded."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import openqasm
from openqasm import ast
from openqasm.lexer import KEYWORDS

import qcore
from qcore_formats._circuits.definitions import Definition, Scope, define, matrix_cost, resolve
from qcore_formats._circuits.expressions import CONSTANTS, Linear
from qcore_formats._circuits.steps import Step, check_width
from qcore_formats._text import at_line, parse_matrix

_LONGEST = 2**20  # characters in a statement
_UNITARY = "qcore studies the state that a unitary circuit prepares."
_REFUSED = {
    ast.If: f"`if` is not supported: {_UNITARY} Use controlled gates in place of feed-forward.",
    ast.Delay: "`delay` is not supported, and leaving it out would change the experiment. Remove it.",
    ast.SubroutineDefinition: "`def` is not supported. Define a `gate` instead.",
}


@lru_cache(4)  # a sweep reads its circuit at every point
def parse_qasm(text: str) -> qcore.Circuit:
    """Return the circuit of an OpenQASM 2 or 3 program. Sites are the qubits, in the order declared.

    >>> parse_qasm("input float a; qubit[2] q; rx(2 * a) q[1];").parameters
    ('a',)
    """
    statements = re.sub(r"//.*", "", text).split(";")
    qcore.check_limit("gates", len(statements) - 4 * qcore.LIMITS["sites"], "Use a shorter circuit.")
    if max(map(len, statements)) > _LONGEST:
        raise qcore.InputError(f"A statement is over {_LONGEST:,} characters long. Is this OpenQASM?")
    try:
        tree = openqasm.parse(_without_reserved_names(text))
    except openqasm.QasmError as error:
        raise qcore.InputError(f"Line {error.line}: This is not valid OpenQASM: {error.message:.200}.") from None
    except RecursionError:
        raise qcore.InputError("Brackets are nested too deeply. Flatten the circuit in your SDK.") from None
    program = _Program()
    program.block(tree.statements, Scope(CONSTANTS, program.gates, typed=not (tree.version or "").startswith("2")))
    return program.circuit()


def _without_reserved_names(text: str) -> str:
    """OpenQASM 2 lets a register or an argument be called `ctrl` or `output`, which the parser takes for keywords."""
    code = re.sub(r"//.*", "", text)
    if not re.match(r"\s*OPENQASM\s+2", code):
        return text
    declared = " ".join(re.findall(r"\b(?:qreg|creg|gate)\b([^;{]*)", code))
    for word in KEYWORDS.intersection(re.findall(r"\w+", declared)):
        text = re.sub(rf"\b{word}\b", f"{word}__", text)
    return text


class _Program:
    """Walks the statements, and notes what each would add."""

    def __init__(self) -> None:
        self.gates: dict[str, Definition] = {}
        self._registers: dict[str, Sequence[int]] = {}
        self._sites = self._size = self._line = 0
        self._physical = False
        self._touched: set[int] = set()
        self._measured: set[int] = set()
        self._pending: list[tuple[int, Callable[[], list[Step]]]] = []

    def circuit(self) -> qcore.Circuit:
        if not self._sites:
            raise qcore.InputError("The program has no qubits. Declare some, as in `qubit[2] q;`.")
        gates = []
        for line, expand in self._pending:
            with at_line(line):
                gates += [gate for step in expand() for gate in step.gates()]
        return qcore.Circuit((2,) * self._sites, tuple(gates))

    def block(self, statements: Sequence[ast.Statement], scope: Scope) -> None:
        for node in statements:
            self._line = node.span.start_line if node.span else self._line
            with at_line(self._line):
                scope = self._statement(node, scope)

    def _statement(self, node: ast.Statement, scope: Scope) -> Scope:
        match node:
            case ast.GateCall() | ast.GlobalPhase():
                call = resolve(node, scope)
                for sites in self._broadcast(node.qubits if call.gate.qubits or call.modifiers else [], scope):
                    self._add(partial(call.expand, scope, sites), sites, call.size)
            case ast.GateDefinition():
                self.gates[node.name.name] = define(node, scope)
            case ast.QubitDeclaration():
                self._declare(node.name.name, 1 if node.size is None else scope.whole(node.size))
            case ast.AliasDeclaration():
                self._registers[node.name.name] = self._qubits(node.value, scope)
            case ast.IODeclaration(io=ast.IOKeyword.INPUT):
                return scope.having({node.name.name: Linear({node.name.name: 1})})
            case (
                ast.MeasureStatement(measure=ast.MeasureExpression() as measure)
                | ast.ClassicalDeclaration(init=ast.MeasureExpression() as measure)
            ):
                self._measured.update(self._qubits(measure.operand, scope))
            case ast.ConstDeclaration(init=value) | ast.ClassicalDeclaration(init=ast.Expression() as value):
                if isinstance(node.type, ast.IntType | ast.UintType):
                    return scope.having({node.name.name: scope.whole(value)})
                if isinstance(node.type, ast.FloatType | ast.AngleType):
                    return scope.having({node.name.name: 1.0 * scope.value(value)})
            case ast.Reset():
                if not self._touched.isdisjoint(self._qubits(node.operand, scope)):
                    raise qcore.InputError(f"`reset` after a gate is not supported: {_UNITARY} Use a fresh qubit.")
            case ast.For():
                self._loop(node, scope)
            case ast.Box(body=body) | ast.Block(statements=body):
                self.block(body, scope)
            case ast.Include(filename=name) if name not in ("qelib1.inc", "stdgates.inc"):
                raise qcore.InputError(f"Only the standard libraries can be included. Paste in the gates of {name!r}.")
            case ast.Pragma():
                self._pragma(node.command, scope)
            case ast.Include() | ast.Barrier() | ast.OpaqueDefinition() | ast.ClassicalDeclaration():
                pass
            case ast.IODeclaration() | ast.Nop():
                pass
            case _:
                word = openqasm.dumps(node).partition("\n")[0][:40]
                raise qcore.InputError(_REFUSED.get(type(node), f"`{word}` is not supported: {_UNITARY} Remove it."))
        return scope

    def _add(self, expand: Callable[[], list[Step]], sites: tuple[int, ...], size: int) -> None:
        if len(set(sites)) < len(sites):
            raise qcore.InputError(f"A gate needs distinct qubits, but got {list(sites)}.")
        if not self._measured.isdisjoint(sites):
            raise qcore.InputError(f"A gate after `measure` is not supported: {_UNITARY} Measure at the end.")
        self._touched.update(sites)
        self._size += size
        qcore.check_limit("gates", self._size, "Use a shorter circuit.")
        self._pending.append((self._line, expand))

    def _declare(self, name: str, size: int) -> None:
        if name in self._registers or size < 1 or self._physical:
            raise qcore.InputError(f"Register {name!r} needs a new name, a size above 0, and no $ qubits beside it.")
        qcore.check_limit("sites", self._sites + size)
        self._registers[name] = range(self._sites, self._sites + size)
        self._sites += size

    def _loop(self, node: ast.For, scope: Scope) -> None:
        match node.iterable:
            case ast.Range(start=ast.Expression() as start, end=ast.Expression() as end, step=step):
                values: Sequence[float | Linear] = _inclusive(scope.whole(start), scope.whole(end), step, scope)
            case ast.DiscreteSet(values=members):
                values = [scope.value(member) for member in members]
            case _:
                raise qcore.InputError("A `for` loop must run over a range, as in [0:3], or a set, as in {0, 2}.")
        for value in values:
            before = self._size
            self.block(node.body, scope.having({node.variable.name: value}))
            self._size = max(self._size, before + len(node.body), before + 1)  # an idle turn takes time too
            qcore.check_limit("gates", self._size, "Use a shorter loop.")

    def _pragma(self, command: str, scope: Scope) -> None:
        if re.match(r"braket\s+noise", command):
            raise qcore.InputError("Noise in a circuit file is not supported. Set it in the backend's options.")
        if found := re.fullmatch(r"braket\s+unitary\s*\((.*)\)([^()]*)", command):
            try:
                [call] = openqasm.parse(f"unitary {found[2].rstrip('; ')};").statements
            except (openqasm.QasmError, ValueError):
                call = ast.Statement()
            if not isinstance(call, ast.GateCall):
                raise qcore.InputError("Expected qubits after the matrix, as in q[0], q[1].")
            check_width(len(call.qubits))
            matrix = parse_matrix(found[1])
            for sites in self._broadcast(call.qubits, scope):
                self._add(partial(list, [Step("unitary", sites, None, matrix)]), sites, matrix_cost(len(sites)))

    def _broadcast(self, operands: Sequence[ast.Node], scope: Scope) -> list[tuple[int, ...]]:
        groups = [self._qubits(operand, scope) for operand in operands]
        if len(sizes := {len(group) for group in groups} - {1}) > 1:
            raise qcore.InputError(f"The registers of a gate must be equally long, but have sizes {sorted(sizes)}.")
        return [tuple(group[k % len(group)] for group in groups) for k in range(max(sizes, default=1))]

    def _qubits(self, node: ast.Node, scope: Scope) -> Sequence[int]:
        match node:
            case ast.IndexedIdentifier(name=name, indices=indices):
                sites = self._qubits(name, scope)
                for index in indices:
                    sites = _pick(sites, index, scope)
                return sites
            case ast.Identifier(name=name) if name in self._registers:
                return self._registers[name]
            case ast.HardwareQubit(index=site):
                if self._sites and not self._physical:
                    raise qcore.InputError("Use either registers or physical qubits such as $0, but not both.")
                qcore.check_limit("sites", site + 1)
                self._sites, self._physical = max(self._sites, site + 1), True
                return [site]
            case ast.IndexExpression():
                return _pick(self._qubits(node.collection, scope), node.index, scope)
            case ast.Concatenation():
                joined = [*self._qubits(node.lhs, scope), *self._qubits(node.rhs, scope)]
                qcore.check_limit("sites", len(joined))
                return joined
        raise qcore.InputError(f"{openqasm.dumps(node)!r:.40} is not a qubit register. Declare it first.")


def _pick(sites: Sequence[int], index: ast.Index, scope: Scope) -> list[int]:
    def place(node: ast.Node) -> int:
        if not -len(sites) <= (k := scope.whole(node)) < len(sites):
            raise qcore.InputError(f"Index {k} is outside a register of {len(sites)} qubit(s). They count from 0.")
        return k % len(sites)

    match index:
        case [ast.Range(start=start, end=end, step=step)]:
            first, last = (0, len(sites) - 1) if step is None or scope.whole(step) > 0 else (len(sites) - 1, 0)
            span = _inclusive(place(start) if start else first, place(end) if end else last, step, scope)
            return [sites[k] for k in span]
        case ast.DiscreteSet(values=members) | ([_] as members):
            return [sites[place(member)] for member in members]
    raise qcore.InputError("A qubit register takes one index.")


def _inclusive(start: int, end: int, step: ast.Expression | None, scope: Scope) -> range:
    if not (stride := 1 if step is None else scope.whole(step)):
        raise qcore.InputError("The step of a range cannot be 0.")
    qcore.check_limit("gates", (end - start) // stride + 1, "Use a shorter loop.")
    return range(start, end + (1 if stride > 0 else -1), stride)
