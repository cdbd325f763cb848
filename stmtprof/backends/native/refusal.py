"""Explains why a debugger could not attach. Its own message is seldom more than "not permitted"."""

import os
from pathlib import Path

from stmtprof.backends import procfs
from stmtprof.errors import Error

_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def explain_refusal(pid: int, complaint: str) -> Error:
    status = procfs.status(pid)
    if procfs.is_dying(pid):
        return Error(f"There is no running process {pid}.\nFind the process id with `ps` or `pgrep`.")
    scope = int(_YAMA.read_text()) if _YAMA.exists() else 0
    is_root = os.geteuid() == 0
    is_child = int(status["PPid"]) == os.getpid()
    if tracer := int(status["TracerPid"]):
        cause = f"process {tracer} is tracing it already"
        remedy = "Run it without that debugger or tracer."
    elif not is_root and set(status["Uid"].split()) != {str(os.geteuid())}:
        cause = "it belongs to another user"
        remedy = "Run stmtprof as that user, or as root."
    elif scope >= 3 or (not is_root and scope > is_child):
        cause = f"kernel.yama.ptrace_scope is {scope}"
        remedy = (
            "That lasts until a reboot; ask for a lower value in /etc/sysctl.d."
            if scope >= 3
            else f"Run stmtprof as root, or: sudo sysctl kernel.yama.ptrace_scope={int(is_child)}"
        )
    else:
        cause = " ".join(complaint.split()).rstrip(".")
        remedy = "Allow ptrace: a container needs --cap-add=SYS_PTRACE, or a seccomp profile that permits it."
    return Error(f"Cannot trace process {pid} with ptrace: {cause}.\n{remedy}")
