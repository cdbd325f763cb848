"""Makes up for the two ways in which Wine and its gdbserver.exe fail a program at its start."""

import re
from collections.abc import Iterator
from itertools import count

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.listing import UnmeasurableError, Way
from stmtprof.breakpoints.outline import NONE, Body
from stmtprof.breakpoints.plan import Plan
from stmtprof.breakpoints.processors import processor_of
from stmtprof.recorder.instruments import Instruments
from stmtprof.recorder.spaces import Image, Space

_RAISERS = ("RtlRaiseException", "raise_exception_full_context")
_DISTANCE_SIZE = 4  # the end of a call instruction
_INITIALISERS = re.compile(r"DllMain|PASCALMAIN|INIT\$_\$.*")


def allow_for_wine(instruments: Instruments) -> None:
    """Call it at the program's first stop."""
    images, _ = instruments.refresh(Space(instruments.debugger.pid))
    for image in images:
        if image.mapping.path.lower().endswith("/ntdll.dll"):
            if not _keep_exceptions_from_gdbserver(instruments, image):
                instruments.ledger.warnings.append(
                    "With this Wine, gdbserver.exe 10 would hide the program's exceptions from it. "
                    "If it raises any, set STMTPROF_GDBSERVER_EXE to version 13 or later."
                )
        else:
            _give_up_initialisers(instruments, image, "Wine initialises a linked DLL before the first stop")


def allow_for_attaching(instruments: Instruments) -> None:
    """The same for stmtprof on Windows, where the thread that stops the program also runs its loader."""
    for image in instruments.refresh(Space(instruments.debugger.pid))[0]:
        _give_up_initialisers(instruments, image, "a linked DLL may be initialised before the first stop")


def _give_up_initialisers(instruments: Instruments, image: Image, reason: str) -> None:
    if image.subject and not image.is_program and instruments.options.start_at is None:
        for body in _run_at_loading(image.subject.plan):
            if body.entry in image.subject.plan.graphs:
                image.subject.plan.give_up(body, reason)


def _keep_exceptions_from_gdbserver(instruments: Instruments, ntdll: Image) -> bool:
    """gdbserver 10 claims to have handled any exception that it does not know, so a `raise` returns.

    Here they go straight to the program's handlers instead, past the system call that tells a debugger.
    """
    binary = ntdll.file.binary
    symbols = {each.name: each for each in binary.symbols} if binary else {}
    if not (binary and {"NtRaiseException", "dispatch_exception"} <= symbols.keys()):
        return False
    bias, is_done = ntdll.mapping.start - binary.text_address, False
    for _, start, size in filter(None, map(symbols.get, _RAISERS)):
        body = Body(NONE, start, ((start, start + size),))
        for call, end, way, target in processor_of(binary).scan(binary, body).transfers:
            if (way, target) == (Way.CALL, symbols["NtRaiseException"].address):
                if instruments.debugger.read(bias + call, end - call) != binary.read(call, end - call):
                    return False
                distance = symbols["dispatch_exception"].address - end
                data = distance.to_bytes(_DISTANCE_SIZE, "little", signed=True)
                instruments.debugger.write(bias + end - _DISTANCE_SIZE, data)
                is_done = True
    return is_done


def _run_at_loading(plan: Plan) -> set[Body]:
    """A DLL's initialisers, and what they call directly."""
    binary, found = plan.binary, set()
    pending = [each.address for each in binary.symbols if _INITIALISERS.fullmatch(each.name)]
    pending += _constructors(binary)
    while pending:
        if (body := plan.body_at(pending.pop())) and body not in found:
            found.add(body)
            try:
                transfers = plan.processor.scan(binary, body).transfers
            except UnmeasurableError:
                continue
            pending += [target for _, _, way, target in transfers if way <= Way.CALL and target is not None]
    return found


def _constructors(binary: Binary) -> Iterator[int]:
    """MinGW lists them between a -1 and a 0."""
    size = binary.address_size
    for start in {each.address for each in binary.symbols if each.name.lstrip("_") == "CTOR_LIST__"}:
        for slot in count(start + size, size):
            if not (address := int.from_bytes(binary.read(slot, size), "little")):
                break
            yield address
