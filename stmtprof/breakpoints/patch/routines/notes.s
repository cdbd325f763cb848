; Counts one more of the pair: subject eax, address rcx. Changes rax, rcx and the flags.
; Each update is one instruction, since a signal handler may do the same in the middle of this.
; A note that finds no room is dropped, and the recorder sees that from the counter of its subject.
note:
    push rdx
    shl rcx, SUBJECT_BITS
    or rcx, rax
    mov rdx, GOLDEN_RATIO
    imul rdx, rcx
    shr rdx, 64-NOTE_BITS
    shl edx, 4
    cmp rcx, gs:[rdx+NOTES]
    jne .search
.count:
    inc qword gs:[rdx+NOTES+8]
    pop rdx
    ret
.search:
    push 64                         ; places to try
.try:
    xor eax, eax
    cmpxchg gs:[rdx+NOTES], rcx
    je .found
    cmp rax, rcx
    je .found
    add edx, 16
    and edx, NOTES_SIZE-1
    dec qword [rsp]
    jnz .try
    pop rax
    pop rdx
    ret
.found:
    pop rax
    jmp .count
