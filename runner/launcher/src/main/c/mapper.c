/* Lays a base's memory out in a worker. None of it runs until the worker is confined, and the supervisor has checked
   the layout. */
#include "starter.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/openat2.h>
#include <linux/prctl.h>
#include <linux/stat.h>

#define POPULATE_READ 22
#define POPULATE_WRITE 23

enum { OPEN, MAP_OPENED, MAP_IMAGE, MAP_EMPTY, MAP_GROWING, COPY, PROTECT, ADVISE, KERNEL_PART };

/* For OPEN the first three are the file's inode, size and time, and `source` is where its path lies in the layout. */
struct action {
    uint64_t start, length, value, source, kind;
};

struct range {
    uint64_t start, length;
};

struct layout {
    uint64_t entry, program, actions, written, read;
    uint64_t bounds[11]; /* of code, data, heap, stack, arguments and variables, as PR_SET_MM_MAP takes them */
    struct action action[];
    /* then the ranges that steps write, those that they read, and the paths */
};

struct kernel_pages kernel_pages;

static uintptr_t read_hex(const char **text) {
    uintptr_t number = 0;
    for (; **text != '-' && **text != ' '; ++*text) number = number << 4 | (uintptr_t)(**text - (**text > '9' ? 'a' - 10 : '0'));
    ++*text;
    return number;
}

static bool begins(const char *text, const char *start) {
    while (*start && *text == *start) text++, start++;
    return !*start;
}

static long move(uintptr_t from, size_t length, uintptr_t to) {
    return SYS(mremap, from, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, to);
}

/* While this program's file is mapped, the kernel lets no worker name Python as its /proc/self/exe. */
static void copy_own_code(uintptr_t start, size_t length) {
    long copy = SYS(mmap, 0, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (copy < 0) return;
    __builtin_memcpy((void *)copy, (void *)start, length);
    if (SYS(mprotect, copy, length, PROT_READ | PROT_EXEC) == 0) move((uintptr_t)copy, length, start);
}

/* Once, in the starter. A kernel that seals these pages refuses the move, and then no base fits. */
void clear_the_way(void) {
#if defined(__x86_64__)
    char maps[4096];
    long file = SYS(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY), size = SYS(read, file, maps, sizeof maps);
    SYS(close, file);
    uintptr_t parked = KERNEL_PAGES;
    for (const char *text = maps; text < maps + size; text++) {
        uintptr_t start = read_hex(&text), end = read_hex(&text);
        if (start == OWN_SPACE) copy_own_code(start, end - start);
        for (; *text != '\n'; text++) {
            if (begins(text, "[stack]")) kernel_pages.stack = start, kernel_pages.stack_end = end;
            bool is_kernels = begins(text, "[vvar") || begins(text, "[vdso");
            if (is_kernels && kernel_pages.count < COUNT(kernel_pages.lengths) && move(start, end - start, parked) > 0) {
                parked += kernel_pages.lengths[kernel_pages.count++] = end - start;
            }
        }
    }
#endif
}

struct mapping {
    const struct layout *layout;
    long image, opened;
    size_t kernel_parts;
    uintptr_t parked;
};

static long open_plainly(const char *path, uint64_t flags) {
    struct open_how how = {.flags = flags, .resolve = RESOLVE_NO_SYMLINKS};
    return SYS(openat2, AT_FDCWD, path, &how, sizeof how);
}

static long open_unchanged(struct mapping *mapping, const struct action *file) {
    SYS(close, mapping->opened);
    mapping->opened = open_plainly((const char *)mapping->layout + file->source, O_RDONLY | O_NONBLOCK);
    struct statx now = {0};
    SYS(statx, mapping->opened, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &now);
    uint64_t changed = (uint64_t)now.stx_mtime.tv_sec * 1000000000 + now.stx_mtime.tv_nsec;
    bool is_same = S_ISREG(now.stx_mode) && now.stx_ino == file->start && now.stx_size == file->length && changed == file->value;
    return is_same ? 0 : -ESTALE;
}

static long apply(struct mapping *mapping, const struct action *action) {
    uint64_t start = action->start, length = action->length, flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE;
    switch (action->kind) {
    case OPEN:
        return open_unchanged(mapping, action);
    case MAP_OPENED:
        return SYS(mmap, start, length, action->value, flags, mapping->opened, action->source);
    case MAP_IMAGE:
        return SYS(mmap, start, length, action->value, flags, mapping->image, action->source);
    case MAP_EMPTY:
        return SYS(mmap, start, length, action->value, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    case MAP_GROWING:
        return SYS(mmap, start, length, action->value, flags | MAP_ANONYMOUS | MAP_GROWSDOWN, -1);
    case COPY:
        SYS(madvise, start, length, POPULATE_WRITE);
        return SYS(pread64, mapping->image, start, length, action->source) == (long)length ? 0 : -EIO;
    case PROTECT:
        return SYS(mprotect, start, length, action->value);
    case ADVISE:
        return SYS(madvise, start, length, action->value);
    case KERNEL_PART:
        if (mapping->kernel_parts == kernel_pages.count || kernel_pages.lengths[mapping->kernel_parts++] != length) break;
        mapping->parked += length;
        return move(mapping->parked - length, length, start);
    }
    return -EINVAL;
}

/* Takes page faults out of the step's time. Before Linux 5.14 this fails, and they come later. */
static void populate(const struct range *ranges, uint64_t count, int advice) {
    for (uint64_t at = 0; at < count; at++) SYS(madvise, ranges[at].start, ranges[at].length, advice);
}

/* Tells the kernel where the heap ends. Naming the program takes a capability that a container lacks. */
static long adopt_bounds(const struct layout *layout) {
    struct prctl_mm_map map = {0};
    __builtin_memcpy(&map, layout->bounds, sizeof layout->bounds);
    map.exe_fd = (uint32_t)open_plainly((const char *)layout + layout->program, O_RDONLY);
    if (SYS(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map) == 0) return 0;
    map.exe_fd = (uint32_t)-1;
    return SYS(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map);
}

static void require(const struct ticket *ticket, long result, const char *action) {
    if (result < 0) {
        tell(ticket, STALE, (int)-result, false, action);
        leave(125);
    }
}

entry_point *map_base(const struct ticket *ticket) {
    SYS(munmap, kernel_pages.stack, kernel_pages.stack_end - kernel_pages.stack);
    uintptr_t place = ORDER_PAGES + REPORT_BYTES + ORDER_BYTES;
    long size = SYS(lseek, ticket->descriptors[LAYOUT], 0, 2);
    require(ticket, SYS(mmap, place, size, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_POPULATE, ticket->descriptors[LAYOUT]),
            "read its layout");
    const struct layout *layout = (const struct layout *)place;
    struct mapping mapping = {layout, ticket->descriptors[IMAGE], -1, 0, KERNEL_PAGES};
    /* The base names its libraries, so they are opened with its slot's rights. */
    if (ticket->uid >= 0) SYS(setfsgid, ticket->gid), SYS(setfsuid, ticket->uid);
    for (uint64_t at = 0; at < layout->actions; at++) {
        require(ticket, apply(&mapping, &layout->action[at]), layout->action[at].kind == OPEN ? "open a library" : "map it");
    }
    require(ticket, adopt_bounds(layout), "set its heap");
    if (ticket->uid >= 0) SYS(setfsuid, 0);
    const struct range *written = (const struct range *)&layout->action[layout->actions];
    populate(written, layout->written, POPULATE_WRITE);
    populate(written + layout->written, layout->read, POPULATE_READ);
    entry_point *entry = (entry_point *)layout->entry;
    SYS(munmap, place, size);
    return entry;
}
