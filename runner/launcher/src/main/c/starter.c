/* Forks one keeper for each ticket. It is tiny, so a fork costs little, and it never sees a request. */
#include "starter.h"

#include <linux/fcntl.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/wait.h>

#define CHANNEL 3
#define MAX_KEEPERS 16384

static char stack[64 << 10] __attribute__((aligned(16), used));
static struct ticket ticket;
static struct {
    int pid, control;
} keepers[MAX_KEEPERS];
static size_t keeper_count;

void *memcpy(void *to, const void *from, size_t count) {
    for (size_t at = 0; at < count; at++) ((volatile char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memset(void *to, int byte, size_t count) {
    for (size_t at = 0; at < count; at++) ((volatile char *)to)[at] = (char)byte;
    return to;
}

void tell(const struct ticket *about, int kind, int code, bool background, const char *action) {
    long usage[18] = {0}; /* a struct rusage, which begins with two struct timeval */
    SYS(getrusage, -1 /* RUSAGE_CHILDREN */, usage);
    long millis = (usage[0] + usage[2]) * 1000 + (usage[1] + usage[3] + 500) / 1000;
    struct news news = {kind, code, background, millis < UINT32_MAX ? (uint32_t)millis : UINT32_MAX, {0}};
    for (size_t at = 0; action[at] && at < sizeof news.action - 1; at++) news.action[at] = action[at];
    SYS(sendto, about->descriptors[CONTROL], &news, sizeof news, 0x4000 /* MSG_NOSIGNAL */);
}

void close_all_but(const int32_t *kept, size_t count) {
    for (int32_t start = 3;;) {
        int32_t next = INT32_MAX;
        for (size_t at = 0; at < count; at++) {
            if (kept[at] >= start && kept[at] < next) next = kept[at];
        }
        if (next > start && SYS(close_range, start, next - 1) < 0) leave(125);
        if (next == INT32_MAX) return;
        start = next + 1;
    }
}

static void receive_ticket(void) {
    struct rights rights = {0};
    struct part part = {&ticket, sizeof ticket};
    struct message message = {0, 0, &part, 1, &rights, sizeof rights, 0};
    if (SYS(recvmsg, CHANNEL, &message, 0) <= 0) leave(0);
    if (message.flags & 0x28 /* MSG_CTRUNC | MSG_TRUNC */) leave(1);
    for (size_t place = 0; place < PLACES; place++) {
        if (ticket.descriptors[place] >= 0) ticket.descriptors[place] = rights.descriptors[ticket.descriptors[place]];
    }
}

static void start_keeper(void) {
    receive_ticket();
    long pid = keeper_count == MAX_KEEPERS ? -EAGAIN : fork_plainly(ticket.namespaces ? CLONE_NEWPID | CLONE_NEWIPC : 0);
    if (pid == 0) {
        close_all_but(ticket.descriptors, PLACES);
        keep(&ticket);
    }
    if (pid < 0) {
        tell(&ticket, FAILED, (int)-pid, false, "fork");
    } else {
        keepers[keeper_count].pid = (int)pid;
        keepers[keeper_count++].control = ticket.descriptors[CONTROL];
    }
    for (size_t place = pid < 0 ? CONTROL : CONTROL + 1; place < PLACES; place++) {
        if (ticket.descriptors[place] >= 0) SYS(close, ticket.descriptors[place]);
    }
}

/* The supervisor sees its end close only now, when the kernel has ended all that was in the keeper's namespace. */
static void reap_keepers(void) {
    for (long pid; (pid = SYS(wait4, -1, 0, WNOHANG)) > 0;) {
        for (size_t at = 0; at < keeper_count; at++) {
            if (keepers[at].pid == pid) {
                SYS(close, keepers[at].control);
                keepers[at] = keepers[--keeper_count];
                break;
            }
        }
    }
}

static __attribute__((used)) _Noreturn void serve(void) {
    clear_the_way();
    SYS(prctl, PR_SET_NAME, "slotrun-starter");
    /* Neither touches the capabilities that are in effect, and every command inherits both. */
    if (SYS(prctl, PR_SET_NO_NEW_PRIVS, 1) < 0) leave(1);
    for (int capability = 0; SYS(prctl, PR_CAPBSET_DROP, capability) == 0; capability++) {}
    uint64_t child_ended = 1 << 16;
    SYS(rt_sigprocmask, 0 /* SIG_BLOCK */, &child_ended, 0, sizeof child_ended);
    struct pollfd events[] = {{CHANNEL, POLLIN, 0}, {(int)SYS(signalfd4, -1, &child_ended, sizeof child_ended), POLLIN, 0}};
    for (char signal[128];;) {
        if (SYS(ppoll, events, COUNT(events)) < 0) continue;
        if (events[1].revents) {
            SYS(read, events[1].fd, signal, sizeof signal);
            reap_keepers();
        }
        if (events[0].revents) start_keeper();
    }
}

/* On a stack of its own, because a base may need the addresses of the one that the kernel made. */
#if defined(__x86_64__)
__asm__(".text\n.globl _start\n_start: lea stack+65536(%rip), %rsp\ncall serve");
#else
__asm__(".text\n.globl _start\n_start: adrp x0, stack+65536\nadd x0, x0, :lo12:stack+65536\nmov sp, x0\nbl serve");
#endif
