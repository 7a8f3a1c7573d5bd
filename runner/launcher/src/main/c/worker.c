/* Enters a cell, waits there for one order, gives up every privilege, and becomes the command. */
#include "starter.h"

#include <linux/capability.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/prctl.h>
#include <linux/resource.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#define LANDLOCK_ADD_RULE 445
#define LANDLOCK_RESTRICT_SELF 446
/* They keep a handled signal from failing a call that the gate holds: since Linux 5.19, and since 7.4. */
#define KILLABLE_ONCE_RECEIVED (1U << 5)
#define RESTART_BEFORE_RECEIVED (1U << 6)

static const struct ticket *ticket;
static int listener;

static long must(long result, const char *action) {
    if (result < 0) {
        tell(ticket, FAILED, (int)-result, false, action);
        leave(125);
    }
    return result;
}

static bool has(int place) { return ticket->descriptors[place] >= 0; }

static int install_filter(const uint64_t *steps, uint32_t count, unsigned flags) {
    struct {
        uint16_t count;
        const uint64_t *steps;
    } program = {(uint16_t)count, steps};
    long result = count ? SYS(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) : 0;
    /* The highest flags are the newest. */
    for (unsigned newest = RESTART_BEFORE_RECEIVED; result == -EINVAL && flags & newest; newest >>= 1) {
        flags &= ~newest;
        result = SYS(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    }
    return (int)must(result, "install the seccomp filter");
}

/* Through that descriptor, the gate hears of the calls that the filter holds. */
static void tell_ready(void) {
    struct news news = {.kind = READY};
    struct part part = {&news, sizeof news};
    struct rights rights = {offsetof(struct rights, descriptors) + sizeof listener, 1 /* SOL_SOCKET */, 1 /* SCM_RIGHTS */, {listener}};
    struct message message = {0, 0, &part, 1, &rights, ticket->is_gated ? rights.length : 0, 0};
    must(SYS(sendmsg, ticket->descriptors[CONTROL], &message, 0x4000 /* MSG_NOSIGNAL */), "report");
}

static void enter_namespaces(void) {
    if (has(MOUNTS)) {
        must(SYS(setns, ticket->descriptors[MOUNTS], CLONE_NEWNS), "enter the mount namespace");
    } else {
        must(SYS(unshare, CLONE_NEWNS), "make a mount namespace");
    }
    must(SYS(mount, "proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=invisible"), "mount /proc");
    if (has(NETWORK)) must(SYS(setns, ticket->descriptors[NETWORK], CLONE_NEWNET), "enter the network namespace");
    if (has(MOUNTS) && has(CGROUP)) must(SYS(unshare, CLONE_NEWCGROUP), "make a cgroup namespace");
}

/* Without namespaces, the rest of /proc is other users'. */
static void allow_own_proc(void) {
    long folder = must(SYS(openat, AT_FDCWD, ticket->sees_all_proc ? "/proc" : "/proc/self", O_PATH), "open /proc");
    struct __attribute__((packed)) {
        uint64_t rights;
        int32_t folder;
    } rule = {(uint64_t)ticket->proc_rights, (int32_t)folder};
    must(system_call(LANDLOCK_ADD_RULE, ticket->descriptors[RULES], 1, (long)&rule, 0, 0, 0), "allow /proc");
}

static void enter_cell(void) {
    uint64_t none = 0;
    SYS(rt_sigprocmask, 2 /* SIG_SETMASK */, &none, 0, sizeof none);
    for (int place = CGROUP; place < PASSED && has(place); place++) {
        must(SYS(write, ticket->descriptors[place], "0", 1), "join the cgroup");
    }
    if (has(STDIN)) must(SYS(dup3, ticket->descriptors[STDIN], 0), "take stdin");
    must(SYS(dup3, ticket->descriptors[STDOUT], 1), "take stdout");
    must(SYS(dup3, ticket->descriptors[STDERR], 2), "take stderr");
    if (ticket->namespaces) {
        enter_namespaces();
    } else {
        must(SYS(setpgid, 0, 0), "make a process group");
    }
    if (has(RULES)) allow_own_proc();
    if (ticket->max_processes) {
        struct rlimit64 limit = {(uint64_t)ticket->max_processes, (uint64_t)ticket->max_processes};
        must(SYS(prlimit64, 0, RLIMIT_NPROC, &limit), "limit the processes");
    }
    if (ticket->uid >= 0) must(SYS(setgroups, 0), "leave root's groups");
    must(SYS(mmap, ORDER_PAGES, REPORT_BYTES + ORDER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
             ticket->descriptors[ORDER]),
         "map the order");
    unsigned flags = ticket->is_gated ? SECCOMP_FILTER_FLAG_NEW_LISTENER | KILLABLE_ONCE_RECEIVED | RESTART_BEFORE_RECEIVED : 0;
    listener = install_filter(ticket->filter, (uint32_t)ticket->filter_steps, flags);
    SYS(umask, 0007);
}

static void confine(const struct order *order, const char *folder) {
    struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_NO_SYMLINKS};
    long opened = must(SYS(openat2, AT_FDCWD, folder, &how, sizeof how), "open the working folder");
    must(SYS(fchdir, opened), "enter the working folder");
    if (ticket->uid >= 0) {
        must(SYS(setresgid, ticket->gid, ticket->gid, ticket->gid), "take the slot's group");
        must(SYS(setresuid, ticket->uid, ticket->uid, ticket->uid), "take the slot's uid");
    }
    /* In a user namespace no change of uid, and for a warm step no exec, would take them away. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    must(SYS(capset, &header, none), "drop the capabilities");
    if (has(RULES)) must(system_call(LANDLOCK_RESTRICT_SELF, ticket->descriptors[RULES], 0, 0, 0, 0, 0), "apply Landlock");
    install_filter(order->filter, order->filter_steps, 0);
}

/* Leaves the three streams, and after them what the ticket passes on. */
static void close_the_rest(void) {
    int32_t moved[PLACES - PASSED];
    int count = 0;
    for (; PASSED + count < PLACES && has(PASSED + count); count++) {
        moved[count] = (int32_t)must(SYS(fcntl, ticket->descriptors[PASSED + count], F_DUPFD, 3 + PLACES), "pass a file on");
    }
    for (int at = 0; at < count; at++) {
        if (SYS(dup3, moved[at], 3 + at) < 0) leave(125);
    }
    if (SYS(close_range, 3 + count, INT32_MAX) < 0) leave(125);
}

static void complain(const char *verb, const char *program, long error) {
    const char *why = error == -ENOENT   ? "No such file or directory"
                      : error == -EACCES ? "Permission denied"
                      : error == -EAGAIN ? "Resource temporarily unavailable; raise the limit on processes"
                      : error == -ENOMEM ? "Cannot allocate memory"
                      : error == -E2BIG  ? "Argument list too long"
                                         : "it is not a program for this host";
    const char *parts[] = {"cannot ", verb, program, ": ", why, "\n"};
    for (size_t at = 0; at < COUNT(parts); at++) SYS(write, 2, parts[at], length_of(parts[at]));
}

/* Fills `list` with `count` strings and a null, and returns the text after them. */
static const char *split(const char *text, uint32_t count, const char **list) {
    for (uint32_t at = 0; at < count; at++, text += length_of(text) + 1) list[at] = text;
    list[count] = NULL;
    return text;
}

/* Each call runs only if the one before it exits with 0. */
static _Noreturn void run_calls(const struct order *order, const char *text) {
    long room = SYS(mmap, 0, sizeof(char *) * (order->text_bytes + 2), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (room < 0) leave(126);
    const char **variables = (const char **)room, **words = variables + order->variables + 1;
    text = split(text, order->variables, variables);
    for (uint32_t call = 0;; call++) {
        text = split(text, 1 + order->counts_then_text[call], words);
        long child = call + 1 == order->calls ? 0 : fork_plainly(0);
        if (child <= 0) {
            complain(child ? "start " : "run ", words[0], child ? child : SYS(execve, words[0], words + 1, variables));
            leave(126);
        }
        int status = 0;
        while (SYS(wait4, child, &status) == -EINTR) {}
        if (status) leave(exit_code(status));
    }
}

_Noreturn void work(struct ticket *given) {
    ticket = given;
    enter_cell();
    entry_point *resume = has(IMAGE) ? map_base(ticket) : NULL;
    long score = SYS(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
    tell_ready();
    char go;
    if (SYS(read, ticket->descriptors[CONTROL], &go, 1) != 1) leave(125);
    /* For a command that outruns the launcher's watch on memory. It only guides the kernel, so it may fail. Not while it
       waits: under `memory.oom.group` a victim takes the service with it, whoever has filled the host. */
    SYS(write, score, "1000", 4);

    const struct order *order = (const struct order *)(ORDER_PAGES + REPORT_BYTES);
    const char *folder = (const char *)&order->counts_then_text[order->calls];
    confine(order, folder);
    if (order->joins_streams) must(SYS(dup3, 1, 2), "join the streams");
    close_the_rest();
    if (resume) {
        /* A change of uid closes /proc/self to its own process, until an exec that a warm step never makes. */
        SYS(prctl, PR_SET_DUMPABLE, 1);
        resume();
    }
    run_calls(order, folder + length_of(folder) + 1);
}
