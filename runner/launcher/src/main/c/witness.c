/* Tells the observer of what an import reads with no system call: variables and clocks. */
#include "shim.h"

#include <linux/fcntl.h>

#define MONOTONIC 1
#define RTLD_NEXT ((void *)-1)

IMPORTED char **environ;
IMPORTED int Py_IsInitialized(void) __attribute__((weak));
IMPORTED void *dlsym(void *handle, const char *name);

/* From the first instruction, until the imports are done. */
static bool is_done;

/* The observer sees a look-up of this path, as it does those of `watch.py`. */
static void note(const char *kind, const char *detail) {
    if (is_done) return;
    char path[256] = "/\1";
    size_t length = 2;
    for (; *kind; kind++) path[length++] = *kind;
    for (; *detail && length < sizeof path - 1; detail++) path[length++] = *detail;
    path[length] = 0;
    SYS(faccessat, AT_FDCWD, path, 0);
}

EXPORTED void slotrun_stop_witnessing(void) { is_done = true; }

static char *look_up(const char *name) {
    note("reads env:", name);
    for (char **entry = environ; entry && *entry && *name; entry++) {
        size_t at = 0;
        while (name[at] && (*entry)[at] == name[at]) at++;
        if (!name[at] && (*entry)[at] == '=') return *entry + at + 1;
    }
    return NULL;
}

EXPORTED char *getenv(const char *name) { return look_up(name); }

EXPORTED char *secure_getenv(const char *name) { return look_up(name); }

#define CLOCK(result, name, parameters, arguments, counts)               \
    EXPORTED result name parameters {                                    \
        static result(*real) parameters;                                 \
        if (!real) real = (result(*) parameters)dlsym(RTLD_NEXT, #name); \
        if (counts) note("acts ", "reads the clock");                    \
        return real arguments;                                           \
    }

/* CPython reads the monotonic clock for every lock that it takes, so that one is witnessed in `time`'s functions. */
CLOCK(int, clock_gettime, (int clock, void *now), (clock, now), clock != MONOTONIC)
CLOCK(int, gettimeofday, (void *now, void *zone), (now, zone), true)
CLOCK(long, time, (long *now), (now), true)

static struct {
    fast_call *call;
    const char *act;
} witnessed[6];

#define STAND_IN(number)                                                                                      \
    static object *stand_in_##number(object *self, object *const *arguments, intptr_t count, object *names) { \
        note("acts ", witnessed[number].act);                                                                 \
        return witnessed[number].call(self, arguments, count, names);                                         \
    }
STAND_IN(0) STAND_IN(1) STAND_IN(2) STAND_IN(3) STAND_IN(4) STAND_IN(5)

/* The function stays the same object, which modules may keep. `act` must outlive the imports. */
EXPORTED void slotrun_witness_calls(struct builtin *function, const char *act) {
    static size_t used;
    fast_call *stand_ins[] = {stand_in_0, stand_in_1, stand_in_2, stand_in_3, stand_in_4, stand_in_5};
    if (used < COUNT(witnessed)) {
        witnessed[used].call = function->method->call;
        witnessed[used].act = act;
        function->method->call = stand_ins[used++];
    }
}

/* Those that are no library's own, and all that come after the imports. A step that has none can skip libc's `exit`. */
EXPORTED int slotrun_new_exit_handlers;

EXPORTED int __cxa_atexit(void (*handler)(void *), void *argument, void *library) {
    static int (*real)(void (*)(void *), void *, void *);
    if (!real) real = (int (*)(void (*)(void *), void *, void *))dlsym(RTLD_NEXT, "__cxa_atexit");
    /* A Python that is not position-independent names no library for its allocator's, which it registers before main. */
    bool has_no_owner = !library && (!Py_IsInitialized || Py_IsInitialized());
    if (has_no_owner) note("acts ", "registers an exit handler in C");
    slotrun_new_exit_handlers |= is_done || has_no_owner;
    return real(handler, argument, library);
}
