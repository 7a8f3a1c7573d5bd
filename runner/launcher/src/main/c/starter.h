/* What the supervisor and the starter share. `ticket.py` and `images.py` write these structures. */
#pragma once

#include "bare.h"

/* The starter is linked at OWN_SPACE, far from all that the kernel or a loader places. No base may map anything there. */
#define OWN_SPACE 0x2000000000UL
#define KERNEL_PAGES (OWN_SPACE + (16 << 20))
#define ORDER_PAGES (OWN_SPACE + (32 << 20))
#define REPORT_BYTES (256 << 10)
#define ORDER_BYTES (4 << 20)

enum { CONTROL, ORDER, STDOUT, STDERR, RULES, MOUNTS, NETWORK, IMAGE, LAYOUT, STDIN, CGROUP, PASSED = CGROUP + 3, PLACES = PASSED + 4 };

/* All that is known of a command before its request. */
struct ticket {
    int32_t namespaces, uid, gid, max_processes, sees_all_proc, proc_rights, is_gated, filter_steps;
    int32_t descriptors[PLACES]; /* -1 where there is none; on the wire, an index into those that were sent */
    uint64_t filter[256];
};

/* Follows the report in the order's file. Its text is the working folder, each variable, then for each call its
   program and its arguments. */
struct order {
    uint32_t filter_steps, variables, calls, text_bytes;
    uint64_t joins_streams;
    uint64_t filter[64];
    uint32_t counts_then_text[]; /* of each call's arguments */
};

enum { READY = 'r', FAILED = 'f', STALE = 's', EXITED = 'x' };

struct news {
    int32_t kind, code, background;
    uint32_t child_millis; /* the processor time of all whom the sender has reaped */
    char action[52];
};

/* Where the kernel's own pages, such as the vdso, were moved to, and how long each part is. */
struct kernel_pages {
    size_t count, lengths[4];
    uintptr_t stack, stack_end;
};
extern struct kernel_pages kernel_pages;

/* A msghdr with one part, and descriptors in its one control message. */
struct rights {
    size_t length;
    int level, type, descriptors[PLACES];
};
struct part {
    void *base;
    size_t length;
};
struct message {
    void *name;
    size_t name_length;
    struct part *parts;
    size_t part_count;
    struct rights *rights;
    size_t rights_length;
    int flags;
};

typedef void entry_point(void);

void tell(const struct ticket *ticket, int kind, int code, bool background, const char *action);
void close_all_but(const int32_t *kept, size_t count);
_Noreturn void keep(struct ticket *ticket);
_Noreturn void work(struct ticket *ticket);
entry_point *map_base(const struct ticket *ticket);
void clear_the_way(void);

static inline long fork_plainly(unsigned long flags) { return SYS(clone, flags | 17 /* SIGCHLD */, 0, 0, 0, 0); }

/* A wait status as a shell reports it. */
static inline int exit_code(int status) { return status & 0x7f ? 128 + (status & 0x7f) : status >> 8 & 0xff; }
