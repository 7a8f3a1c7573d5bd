/* Stops a fork of the base where it can be resumed. That is inside `fork`, before any other library's handler has run,
   so each step is, as far as it and its libraries can tell, a new fork. */
#include "shim.h"

#include <asm/prctl.h>
#include <linux/mman.h>
#include <linux/prctl.h>

#define ARENA_SPACE (4UL << 30)
#define SMALLEST_ARENA (256 << 10)
#define SIGNALS 64
#define STOP 19

struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

IMPORTED int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);
IMPORTED void PyObject_GetArenaAllocator(struct arena_allocator *allocator) __attribute__((weak));
IMPORTED void PyObject_SetArenaAllocator(struct arena_allocator *allocator) __attribute__((weak));

/* What `image.py` reads of the stopped fork. */
EXPORTED struct {
    uintptr_t entry, arenas, arenas_end, heap_end, stack;
} slotrun_frozen;

/* What the kernel keeps for a thread, and a new process lacks. */
static struct {
    uintptr_t thread_pointer, robust_list, robust_length;
    int *thread_id;
    struct {
        uintptr_t handler, flags, restorer, mask;
    } signals[SIGNALS + 1];
    char name[16];
    uint32_t vector_control;
    uint16_t float_control;
} saved;

static bool freezes_next_fork;
static uintptr_t arena_space_end;
static struct arena_allocator usual;

/* Python's arenas lie together, so that steps can share them as one mapping. Memory that a library mapped itself is
   copied instead: an allocator may count on MADV_DONTNEED to zero it. */
static void *allocate_arena(void *context, size_t size) {
    uintptr_t arena = slotrun_frozen.arenas_end;
    if (size < SMALLEST_ARENA || arena + size > arena_space_end || SYS(mprotect, arena, size, PROT_READ | PROT_WRITE) < 0) {
        return usual.allocate(context, size);
    }
    slotrun_frozen.arenas_end += size;
    return (void *)arena;
}

/* Keeps the addresses, or a library's own memory could come to lie among the arenas. */
static void free_arena(void *context, void *arena, size_t size) {
    if ((uintptr_t)arena >= slotrun_frozen.arenas && (uintptr_t)arena < arena_space_end) {
        SYS(mmap, arena, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
    } else {
        usual.free(context, arena, size);
    }
}

/* `stop_here` pushes the registers that a call preserves, notes the stack, and calls `stop`. `carry_on` returns from it. */
__attribute__((visibility("hidden"))) void stop_here(uintptr_t *stack, void (*stop)(void));
__attribute__((visibility("hidden"))) _Noreturn void carry_on(uintptr_t stack);
__asm__(".text\n"
        "stop_here: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax\n"
        "    mov %rsp, (%rdi); call *%rsi\n"
        "carry_on: mov %rdi, %rsp\n"
        "    pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");

static void stop(void) {
    long own = SYS(getpid);
    SYS(kill, own, STOP);
    leave(1);
}

/* The worker jumps here, confined, on its own stack. */
static _Noreturn void resume(void) {
    SYS(arch_prctl, ARCH_SET_FS, saved.thread_pointer);
    *saved.thread_id = (int)SYS(set_tid_address, saved.thread_id);
    SYS(set_robust_list, saved.robust_list, saved.robust_length);
    for (int signal = 1; signal <= SIGNALS; signal++) {
        if (saved.signals[signal].handler) SYS(rt_sigaction, signal, &saved.signals[signal], 0, sizeof(uint64_t));
    }
    SYS(prctl, PR_SET_NAME, saved.name);
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(saved.vector_control), "m"(saved.float_control));
    carry_on(slotrun_frozen.stack);
}

static void in_fork(void) {
    if (!freezes_next_fork) return;
    freezes_next_fork = false;
    SYS(munmap, slotrun_frozen.arenas_end, arena_space_end - slotrun_frozen.arenas_end);
    arena_space_end = slotrun_frozen.arenas_end;
    if (SYS(prctl, PR_GET_TID_ADDRESS, &saved.thread_id) < 0) leave(1);
    SYS(arch_prctl, ARCH_GET_FS, &saved.thread_pointer);
    SYS(get_robust_list, 0, &saved.robust_list, &saved.robust_length);
    for (int signal = 1; signal <= SIGNALS; signal++) SYS(rt_sigaction, signal, 0, &saved.signals[signal], sizeof(uint64_t));
    SYS(prctl, PR_GET_NAME, saved.name);
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(saved.vector_control), "=m"(saved.float_control));
    slotrun_frozen.entry = (uintptr_t)resume;
    slotrun_frozen.heap_end = (uintptr_t)SYS(brk, 0);
    stop_here(&slotrun_frozen.stack, stop);
}

EXPORTED void slotrun_freeze_next_fork(void) { freezes_next_fork = true; }

static __attribute__((constructor)) void prepare(void) {
    if (!PyObject_SetArenaAllocator) return;
    __register_atfork(NULL, NULL, in_fork, NULL);
    long space = SYS(mmap, 0, ARENA_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (space > 0) {
        slotrun_frozen.arenas = slotrun_frozen.arenas_end = (uintptr_t)space;
        arena_space_end = (uintptr_t)space + ARENA_SPACE;
        PyObject_GetArenaAllocator(&usual);
        PyObject_SetArenaAllocator(&(struct arena_allocator){usual.context, allocate_arena, free_arena});
    }
}
