"""The options that count readers share, and how labelled counts become `Counts`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

import qcore


def _listed(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else [value] if isinstance(value, int) else value


def _labels(value: Any) -> Any:
    return [str(label) for label in listed] if isinstance(listed := _listed(value), list | tuple) else listed


Labels = Annotated[tuple[str, ...], BeforeValidator(_labels)]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]


class Reader(qcore.Options):
    """A reader of count files. Options that a file does not need are ignored."""

    dims: Annotated[tuple[int, ...], BeforeValidator(_listed)] | None = None
    """The levels of each site, where the labels do not settle them."""
    bases: dict[str, qcore.ArrayOption] | qcore.FileOption = {}  # noqa: RUF012
    """Your own bases, POVMs or optics kets by label, or a JSON file of them."""
    bit_order: Literal["left", "right"] | None = None
    """Where site 0 stands in an outcome. Qiskit has it on the right."""
    setting_order: Literal["left", "right"] = "left"
    """Where site 0 stands in a setting."""
    right_circular: Literal["+i", "-i"] | None = None
    """R is (H + iV)/√2 or (H - iV)/√2."""
    select: Text | None = None
    """Which experiment to read from a file that holds several."""

    def read(self, source: Path) -> qcore.Counts:
        with qcore.reading(source):
            counts = self.parse_file(source)
            if not counts.values.any():
                raise qcore.InputError("Every count is zero.")
        return replace(counts, provenance={"source": "file", "file": source.name, **counts.provenance})

    def parse_file(self, path: Path) -> qcore.Counts:
        raise NotImplementedError

    def own_bases(self) -> dict[str, qcore.Complex]:
        if not isinstance(self.bases, Path):
            return self.bases
        import json

        with qcore.reading(self.bases):
            if not isinstance(tables := json.loads(self.bases.read_bytes()), dict):
                raise qcore.InputError('Expected bases by label, as in {"A": [[1, 1], [1, -1]]}.')
            return Reader.parse({"bases": tables}, "this file", self.bases.parent).own_bases()

    def tabulate(
        self, settings: Sequence[str], outcomes: Sequence[str], table: qcore.Real, *, flip: bool = False
    ) -> qcore.Counts:
        """Return the counts of a table with labels as people write them. With `flip`, site 0 ends each outcome."""
        bases = self.own_bases()
        names = [name if name in bases else _bare(name) for name in settings]
        levels = [_bare(outcome) for outcome in outcomes]
        if all(name.isdecimal() for name in names):  # a spreadsheet eats the zeros of qudit settings too
            sites = len(self.dims) if self.dims else max(map(len, names + levels), default=0)
            names = [name if name in bases else name.zfill(sites) for name in names]
        if names and not (names[0] in bases or (self.dims and len(self.dims) == 1)):
            sites = len(qcore.split_label(names[0]))
            if flip:
                levels = [_reversed(outcome.zfill(sites)) for outcome in levels]
            if self.setting_order == "right":
                names = list(map(_reversed, names))
        counts = qcore.Counts.from_table(names, levels, table, self.dims, bases)
        if not (self.dims or bases) and len(set(counts.dims)) > 1:
            for site, labels in enumerate(counts.settings.labels):
                if counts.dims[site] > 2 and labels[counts.settings.rows[0, site]].isalpha():
                    raise qcore.InputError(
                        f"An outcome has a digit above 1 on site {site}, but another site is a qubit. "
                        "Write one digit for each site or, if the sites do differ, give `dims`."
                    )
        return counts


def _bare(label: str) -> str:
    """Return a label without what keeps it text in a spreadsheet, or what stands between its sites."""
    label = re.sub(r"""^(?:=(?=")|0b)?["'|(\[]*+|(?:["')\]>⟩]++|(?<=\d)\.0+)$""", "", label.strip())
    parts = re.split(r"(?<=\w)['\"]?\s*+[-_,⊗]\s*+['\"]?(?=\w)", label)
    return qcore.join_label(parts) if all(len(part) == 1 for part in parts) else label.replace(" ", "")


def _reversed(label: str) -> str:
    return qcore.join_label(qcore.split_label(label)[::-1])
