"""Makes a stopped x86-64 Linux thread perform a system call, and leaves no other trace."""

from stmtprof.backends import procfs
from stmtprof.backends.debugger import Debugger
from stmtprof.errors import Error

_SYSCALL = b"\x0f\x05"
_ARGUMENTS = ("rdi", "rsi", "rdx", "r10", "r8", "r9")
# The kernel restarts an interrupted call from rax and orig_rax. The latter comes last because a debugger
# may reset it when the pc is set.
_CLOBBERED = ("pc", "rax", "rcx", "r11", "eflags", "orig_rax")
_WORD = 1 << 64
_NOT_IN_A_CALL = _WORD - 1


def inject(debugger: Debugger, thread: int, number: int, *arguments: int) -> int:
    """Perform a call that does not block, and return its raw result: -errno for a failure."""
    call = dict(zip(_ARGUMENTS[: len(arguments)], (value % _WORD for value in arguments), strict=True))
    names = (*call, *_CLOBBERED)
    saved = dict(zip(names, debugger.registers(thread, names), strict=True))
    instruction = _find_syscall_instruction(debugger)
    try:
        debugger.set_registers(thread, {**call, "pc": instruction, "rax": number, "orig_rax": _NOT_IN_A_CALL})
        debugger.step(thread)
        pc, result = debugger.registers(thread, ("pc", "rax"))
    finally:
        debugger.set_registers(thread, saved)
    if pc != instruction + len(_SYSCALL):
        raise Error(f"The program did not perform system call {number}.\nTry --engine stop.")
    return result - _WORD if result >= _WORD // 2 else result


def _find_syscall_instruction(debugger: Debugger) -> int:
    """Borrowing an instruction, unlike writing one, cannot upset another thread or a breakpoint."""
    code = [
        m for m in procfs.mappings(debugger.pid) if m.permissions.startswith("r") and "x" in m.permissions
    ]
    for mapping in sorted(code, key=lambda m: (m.path != "[vdso]", m.end - m.start)):
        offset = debugger.read(mapping.start, mapping.end - mapping.start).find(_SYSCALL)
        if offset >= 0:
            return mapping.start + offset
    raise Error("The program has no system call instruction to borrow.\nTry --engine stop.")
