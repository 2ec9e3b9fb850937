/* Coroutines for x86-64. swapcontext would make a system call at each switch. */
#include "state.h"

#define SAVED_REGISTERS 6

__asm__(".pushsection .text\n"
        ".globl sim_context_switch\n"
        ".type sim_context_switch, @function\n"
        "sim_context_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size sim_context_switch, . - sim_context_switch\n"
        ".popsection\n");

void *sim_context_make(void *stack_top, void (*entry)(void)) {
    uintptr_t *stack = stack_top;
    *--stack = 0; /* where `entry` would return to; it ends a debugger's backtrace */
    *--stack = (uintptr_t)entry;
    for (int i = 0; i < SAVED_REGISTERS; i++)
        *--stack = 0;
    return stack;
}
