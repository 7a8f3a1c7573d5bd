/* The parent of one command: pid 1 of its namespace, or a subreaper where there are none. It ends the whole tree. */
#include "starter.h"

#include <linux/fcntl.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/time.h>
#include <linux/wait.h>

/* Helpers such as multiprocessing's resource tracker leave by themselves just after their parent. */
#define ORPHAN_GRACE_NANOS 150000000
#define KILL 9
#define TERMINATE 15
/* The supervisor's way to have the tree sent SIGTERM. `stopping.py` has the same number. */
#define ASKED_TO_END 40

struct tree {
    long worker;
    int code;
    bool worker_ended, is_init, was_asked;
    struct pollfd control, signals;
    /* Without a namespace: the groups that have had their SIGTERM. Any more than these get only SIGKILL. */
    long terminated[256];
    size_t terminated_count;
};

/* Whether a child is still alive. */
static bool reap(struct tree *tree) {
    int status = 0;
    long pid;
    while ((pid = SYS(wait4, -1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == tree->worker && !tree->worker_ended) {
            tree->code = exit_code(status);
            tree->worker_ended = true;
        }
    }
    return pid == 0;
}

/* A second SIGTERM would break into a handler that tidies up. */
static bool is_first_for(struct tree *tree, long target) {
    for (size_t at = 0; at < tree->terminated_count; at++) {
        if (tree->terminated[at] == target) return false;
    }
    if (tree->terminated_count == COUNT(tree->terminated)) return false;
    tree->terminated[tree->terminated_count++] = target;
    return true;
}

static void signal_with_group(struct tree *tree, long child, int signal) {
    long group = SYS(getpgid, child);
    long target = group > 0 && group != SYS(getpid) ? -group : child;
    if (signal == KILL || is_first_for(tree, target)) SYS(kill, target, signal);
    if (signal == KILL) SYS(kill, child, signal);
}

/* Only children, whose pids cannot be reused before they are reaped. Their own children then become ours. */
static void signal_children(struct tree *tree, int signal) {
    long folder = SYS(openat, AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
    char entries[4096] __attribute__((aligned(8))), details[128];
    for (long size; (size = SYS(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (char *entry = entries; entry < entries + size; entry += *(uint16_t *)(entry + 16)) {
            long pid = 0;
            for (char *digit = entry + 19; *digit >= '0' && *digit <= '9'; digit++) pid = 10 * pid + *digit - '0';
            if (pid && SYS(waitid, P_PID, pid, details, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) signal_with_group(tree, pid, signal);
        }
    }
    SYS(close, folder);
}

static void signal_tree(struct tree *tree, int signal) {
    if (tree->is_init) {
        SYS(kill, -1, signal);
    } else {
        signal_children(tree, signal);
    }
}

/* False once the supervisor has hung up, or the patience, which the kernel counts down, has run out. */
static bool await_a_death(struct tree *tree, struct __kernel_timespec *patience) {
    uint32_t signal[32] = {0};
    if (SYS(ppoll, &tree->control, 2, patience) == 0 || tree->control.revents) return false;
    SYS(read, tree->signals.fd, signal, sizeof signal);
    if (signal[0] == ASKED_TO_END && !tree->was_asked) {
        tree->was_asked = true;
        signal_tree(tree, TERMINATE);
    } else if (tree->was_asked && !tree->is_init) {
        /* The dead may have left children that have groups of their own. */
        signal_children(tree, TERMINATE);
    }
    return true;
}

static void end_tree(struct tree *tree) {
    while (reap(tree)) {
        signal_tree(tree, KILL);
        char signal[128];
        struct __kernel_timespec moment = {0, 5000000};
        SYS(ppoll, &tree->signals, 1, &moment);
        SYS(read, tree->signals.fd, signal, sizeof signal);
    }
}

/* Landlock's rule is on this folder's inode, and the kernel makes a new one if nobody holds it. */
static void pin_proc_folder(long pid) {
    char digits[16] = {0}, *name = digits + sizeof digits - 1;
    for (; pid; pid /= 10) *--name = (char)('0' + pid % 10);
    long proc = SYS(openat, AT_FDCWD, "/proc", O_PATH);
    SYS(openat, proc, name, O_PATH);
}

_Noreturn void keep(struct ticket *ticket) {
    /* The command joins a session of the keeper's, so that `kill 0` stays inside it and `setsid` still works. */
    SYS(setsid);
    uint64_t all = ~0UL;
    SYS(rt_sigprocmask, 0 /* SIG_BLOCK */, &all, 0, sizeof all);
    if (!ticket->namespaces) SYS(prctl, PR_SET_CHILD_SUBREAPER, 1);
    struct tree tree = {.worker = fork_plainly(0), .is_init = ticket->namespaces, .control = {ticket->descriptors[CONTROL], POLLRDHUP, 0}};
    if (tree.worker == 0) work(ticket);
    if (tree.worker < 0) {
        tell(ticket, FAILED, (int)-tree.worker, false, "fork");
        leave(0);
    }
    /* Holding the mounts makes it this process that waits for their removal, after the command's end was reported. */
    int32_t kept[] = {ticket->descriptors[CONTROL], ticket->descriptors[MOUNTS]};
    close_all_but(kept, COUNT(kept));
    if (!ticket->namespaces) pin_proc_folder(tree.worker);
    uint64_t heeded = 1 << 16 /* SIGCHLD */ | 1UL << (ASKED_TO_END - 1);
    tree.signals = (struct pollfd){(int)SYS(signalfd4, -1, &heeded, sizeof heeded, O_NONBLOCK), POLLIN, 0};

    while (!tree.worker_ended && await_a_death(&tree, NULL)) reap(&tree);
    struct __kernel_timespec grace = {0, ORPHAN_GRACE_NANOS};
    /* A shell dies of SIGTERM at once, while its script still tidies up. */
    while (reap(&tree) && await_a_death(&tree, tree.was_asked ? NULL : &grace)) {}
    bool background = reap(&tree) && !tree.control.revents;
    end_tree(&tree);
    tell(ticket, EXITED, tree.code, background, "");
    SYS(ppoll, &tree.control, 1);
    leave(0);
}
