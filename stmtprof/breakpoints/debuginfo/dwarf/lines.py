"""Line-number programs: a unit's file names, and its rows."""

import os
import struct
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stmtprof.breakpoints.debuginfo.dwarf import codes as dw
from stmtprof.breakpoints.debuginfo.dwarf.encoding import encoding_for, initial_length, sleb, string_at, uleb
from stmtprof.breakpoints.debuginfo.dwarf.units import Unit

ADDRESS, FILE, LINE, COLUMN, IS_STMT = range(5)  # the columns of a table of rows

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STMT = range(7)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_PATH, _DIRECTORY_INDEX = 1, 2


class Run(NamedTuple):
    """DWARF's sequence: rows for one stretch of code."""

    start: int
    end: int
    rows: NDArray[np.int64]


class LineProgram:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._data = data = unit.info.sections.line
        order = unit.encoding.order
        offset_size, at, self._end = initial_length(data, unit.root.values[dw.AT_STMT_LIST], order)
        version = unit.encoding.integer(data, at, 2)
        self._encoding = encoding_for(order, version, unit.encoding.address_size, offset_size)
        header_length, at = self._encoding.read(dw.FORM_SEC_OFFSET, data, at + (4 if version >= 5 else 2))
        self._start = at + header_length
        self._step = data[at]
        at += 2 if version >= 4 else 1
        self._parameters: tuple[int, int, int, int] = struct.unpack_from("BbBB", data, at)
        opcode_base = self._parameters[3]
        self._operand_counts = data[at + 4 : at + 3 + opcode_base]
        read_files = self._read_described_files if version >= 5 else self._read_listed_files
        # By number: the directory, which may be relative to the unit's, and the name.
        self._files = read_files(at + 3 + opcode_base)

    def path(self, number: int) -> tuple[str, str]:
        """The directory and the name of a file. The name is empty if there is no such file."""
        directory, name = self._files[number] if 0 <= number < len(self._files) else (b"", b"")
        return os.fsdecode(directory), os.fsdecode(name)

    def _read_listed_files(self, at: int) -> list[tuple[bytes, bytes]]:
        data, directories, files = self._data, [b""], [(b"", b"")]
        while name := string_at(data, at):
            directories.append(name)
            at += len(name) + 1
        at += 1
        while name := string_at(data, at):
            directory, at = uleb(data, at + len(name) + 1)
            at = uleb(data, uleb(data, at)[1])[1]  # its time and size
            files.append((directories[directory], name))
        return files

    def _read_described_files(self, at: int) -> list[tuple[bytes, bytes]]:
        directories, at = self._read_paths(at)
        files, _ = self._read_paths(at)
        # Directory 0 repeats the unit's own. If that is relative, it must not be joined to itself.
        names = [name for _, name in directories]
        if names and os.fsdecode(names[0]) == self._unit.directory:
            names[0] = b""
        return [(names[directory], name) for directory, name in files]

    def _read_paths(self, at: int) -> tuple[list[tuple[int, bytes]], int]:
        data, fields = self._data, []
        field_count, at = data[at], at + 1
        for _ in range(field_count):
            content, at = uleb(data, at)
            form, at = uleb(data, at)
            fields.append((content, form))
        count, at = uleb(data, at)
        if count > self._end - at:
            raise ValueError("more file names than bytes")
        paths = []
        for _ in range(count):
            directory, name = 0, b""
            for content, form in fields:
                value, at = self._encoding.read(form, data, at)
                if content == _PATH:
                    name = (
                        string_at(data, value) if form == dw.FORM_STRING else self._unit.string(form, value)
                    )
                elif content == _DIRECTORY_INDEX:
                    directory = value
            paths.append((directory, name))
        return paths, at

    def runs(self) -> list[Run]:
        values, ends = self._execute()
        rows = np.frombuffer(array("q", values), np.int64).reshape(-1, 5)
        runs, first = [], 0
        for last, end in ends:
            if last > first:
                runs.append(Run(int(rows[first, ADDRESS]), end, rows[first:last]))
            first = last
        return runs

    def _execute(self) -> tuple[list[int], list[tuple[int, int]]]:
        """The rows, flat, and for each sequence the number of rows so far and its end address."""
        default_is_stmt, line_base, line_range, opcode_base = self._parameters
        data, at, end, step = self._data, self._start, self._end, self._step
        address_steps = [(opcode - opcode_base) // line_range * step for opcode in range(256)]
        line_steps = [line_base + (opcode - opcode_base) % line_range for opcode in range(256)]
        values: list[int] = []
        ends = []
        address, file, line, column, is_stmt = initial = 0, 1, 1, 0, int(bool(default_is_stmt))
        # The branches are in order of frequency, and the commonest operands are decoded in place.
        while at < end:
            opcode = data[at]
            at += 1
            if opcode >= opcode_base:
                address += address_steps[opcode]
                line += line_steps[opcode]
                values += (address, file, line, column, is_stmt)
            elif opcode == _SET_COLUMN:
                column = data[at]
                at += 1
                if column >= 0x80:
                    column, at = uleb(data, at - 1)
            elif opcode == _NEGATE_STMT:
                is_stmt ^= 1
            elif opcode == _COPY:
                values += (address, file, line, column, is_stmt)
            elif opcode == _ADVANCE_LINE:
                advance, at = sleb(data, at)
                line = (line + advance) & 0xFFFFFFFF
            elif opcode == _EXTENDED:
                length, at = uleb(data, at)
                if data[at] == _SET_ADDRESS:
                    address = self._encoding.integer(data, at + 1, length - 1)
                    if address >> 63:
                        address = 0  # linkers mark discarded code with 0, -1 or -2
                elif data[at] == _END_SEQUENCE:
                    ends.append((len(values) // 5, address))
                    address, file, line, column, is_stmt = initial
                at += length
            elif opcode == _CONST_ADD_PC:
                address += address_steps[255]
            elif opcode == _SET_FILE:
                file, at = uleb(data, at)
            elif opcode == _ADVANCE_PC:
                advance, at = uleb(data, at)
                address += advance * step
            elif opcode == _FIXED_ADVANCE_PC:
                advance, at = self._encoding.read(dw.FORM_DATA2, data, at)
                address += advance
            else:
                for _ in range(self._operand_counts[opcode - 1]):
                    at = uleb(data, at)[1]
        return values, ends
