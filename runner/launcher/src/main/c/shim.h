/* The library that a base's Python starts with. It has no privilege, and is part of what a step resumes. */
#pragma once

#include "bare.h"

#define EXPORTED __attribute__((visibility("default")))
/* Found in the process that loads this, so that it builds with no Python and fits every version. */
#define IMPORTED extern __attribute__((visibility("default")))

/* The beginnings of CPython's structures, which no version since 3.9 has changed. */
typedef struct object {
    intptr_t references;
    struct object *type;
} object;

typedef object *fast_call(object *self, object *const *arguments, intptr_t count, object *keywords);

struct method {
    const char *name;
    fast_call *call;
    int flags;
};

struct builtin {
    object head;
    struct method *method;
};
