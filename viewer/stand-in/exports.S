// `export NAME` makes a function that jumps through its own slot. The slot starts out pointing at
// `bind`, which keeps the argument registers while `bind_export` finds the real target.
#if defined(__x86_64__)

.macro export name
    .text
    .globl \name
    .type \name, @function
\name:
    endbr64
    jmp *2f(%rip)
1:  lea 2f(%rip), %r11
    jmp bind
    .size \name, . - \name
    .data
    .balign 8
2:  .quad 1b
    .asciz "\name"
.endm

    .text
bind:
    .cfi_startproc
    sub $88, %rsp
    .cfi_adjust_cfa_offset 88
    mov %rdi, 0(%rsp);  mov %rsi, 8(%rsp);  mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp); mov %r8, 32(%rsp);  mov %r9, 40(%rsp)
    movups %xmm0, 48(%rsp); movups %xmm1, 64(%rsp)
    mov %r11, %rdi
    lea 8(%r11), %rsi
    call bind_export
    mov 0(%rsp), %rdi;  mov 8(%rsp), %rsi;  mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx; mov 32(%rsp), %r8;  mov 40(%rsp), %r9
    movups 48(%rsp), %xmm0; movups 64(%rsp), %xmm1
    add $88, %rsp
    .cfi_adjust_cfa_offset -88
    jmp *%rax
    .cfi_endproc

#elif defined(__aarch64__)

.macro export name
    .text
    .balign 4
    .globl \name
    .type \name, %function
\name:
    adrp x16, 2f
    add x16, x16, :lo12:2f
    ldr x17, [x16]
    br x17
    .size \name, . - \name
    .data
    .balign 8
2:  .quad bind
    .asciz "\name"
.endm

    .text
bind:
    stp x29, x30, [sp, #-96]!
    stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]; stp d0, d1, [sp, #80]
    mov x0, x16
    add x1, x16, #8
    bl bind_export
    mov x17, x0
    ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]; ldp d0, d1, [sp, #80]
    ldp x29, x30, [sp], #96
    br x17

#else
#error "the stand-in libraries need jump stubs for this processor"
#endif

#include EXPORTS
    .section .note.GNU-stack, "", %progbits
