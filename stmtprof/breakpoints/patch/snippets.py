"""The pieces of code that go between a copy's own instructions.

Nothing is kept in a fixed place across two instructions, since a signal handler may run the same snippet.
The 128 bytes below the stack pointer are safe from signals, but belong to the program except around a call.
"""

from collections.abc import Callable

from iced_x86 import Code, Encoder, Instruction, OpKind, Register

from stmtprof.breakpoints.patch.assembler import Assembly, Hole, assemble
from stmtprof.breakpoints.patch.runtime import constants

JUMP_FRAME = 160  # the red zone, and room for the flags, rax, rcx and the target
CALL_FRAME = 16

OperandUse = Callable[[Instruction, int], Assembly]


class Snippets:
    def __init__(self, key: int) -> None:
        names = {**constants(key), "JUMP_FRAME": JUMP_FRAME}

        def snippet(text: str) -> Assembly:
            return assemble(text, names)

        self.count = snippet("inc qword gs:[COUNTERS+counter]")
        self.count_keeping_flags = snippet("""
            lea rsp, [rsp-RED_ZONE]
            push rax
            lahf
            seto al
            inc qword gs:[COUNTERS+counter]
            add al, 127
            sahf
            pop rax
            lea rsp, [rsp+RED_ZONE]
        """)
        self.stamp = snippet("""
            lea rsp, [rsp-RED_ZONE]
            push site
            call stamp
        """)

        self.check = snippet("""
            mov [rsp-8], rax
            mov eax, fs:[THREAD_KEY]
            and eax, [rip+mask]
            cmp eax, gs:[OWNER]
            mov rax, [rsp-8]
            jne mismatch
        """)
        self.mismatch = snippet("""
            call claim_here
            jmp back
        """)
        self.check_carefully = snippet("""
            lea rsp, [rsp-RED_ZONE]
            call check_carefully
        """)

        self.jump_to_original = snippet("jmp original")
        # A real call, unlike a push, keeps the processor's stack of return addresses in step. A call to the
        # very next instruction does not count as one.
        self.push_return_address = snippet("""
            call next
            int3
            next:
            add qword [rsp], original+9     ; a distance, from the 9 bytes earlier address that was pushed
        """)

        self.begin_indirect_call = snippet("""
            push rax
            push rcx
        """)
        self.note_call = snippet("""
            mov eax, subject
            call note
            pop rcx
            pop rax
        """)

        self.begin_indirect_jump = snippet("""
            lea rsp, [rsp-JUMP_FRAME]
            mov [rsp+16], rax
            mov [rsp+8], rcx
        """)
        self.keep_target = snippet("mov [rsp], rcx")
        self.keep_flags = snippet("""
            lahf
            seto al
            mov [rsp+24], eax
        """)
        self.recall_flags = snippet("""
            mov eax, [rsp+24]
            add al, 127
            sahf
        """)
        self.recall_target = snippet("mov rcx, [rsp]")
        # The table has an entry for each byte of a range: the distance from the entry to a landing.
        self.look_up_target = snippet("""
            lea rax, [rip+original]
            sub rcx, rax
            cmp rcx, size
            jae outside
            lea rax, [rip+table]
            lea rax, [rax+rcx*4]
            movsxd rcx, dword [rax]
            add rax, rcx
            jmp rax
        """)
        self.note_jump = snippet("""
            mov eax, subject
            call note
        """)
        self.land = snippet("""
            mov rcx, [rsp+8]
            mov rax, [rsp+16]
            lea rsp, [rsp+JUMP_FRAME]
        """)


def load_target(transfer: Instruction, pushed: int) -> Assembly:
    """`mov rcx, OPERAND` for an indirect call or jump, with `pushed` more bytes on the stack."""
    instruction = transfer.copy()
    instruction.code = Code.MOV_R64_RM64
    instruction.op1_kind, instruction.op1_register = transfer.op0_kind, transfer.op0_register
    instruction.op0_kind, instruction.op0_register = OpKind.REGISTER, Register.RCX
    return _encode(instruction, pushed)


def jump_to_target(transfer: Instruction, pushed: int) -> Assembly:
    """`jmp OPERAND`, likewise."""
    instruction = transfer.copy()
    instruction.code = Code.JMP_RM64
    return _encode(instruction, pushed)


def _encode(instruction: Instruction, pushed: int) -> Assembly:
    """An operand that is relative to rip becomes the hole `original`."""
    instruction.has_repne_prefix = False
    if instruction.memory_base == Register.RSP:
        instruction.memory_displacement = (instruction.memory_displacement + pushed) % (1 << 64)
        instruction.memory_displ_size = 1
    encoder = Encoder(64)
    encoder.encode(instruction, instruction.ip)
    code = encoder.take_buffer()
    if instruction.is_ip_rel_memory_operand:
        return Assembly(code[:-4] + bytes(4), {}, [Hole("original", len(code) - 4, True)])
    return Assembly(code, {}, [])
