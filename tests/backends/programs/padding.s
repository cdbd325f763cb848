# Code that never runs, for any number of breakpoints.
        .text
        .globl padding
padding:
        .fill 1000, 1, 0x90
        .section .note.GNU-stack, "", @progbits
