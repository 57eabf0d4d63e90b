/* For LD_PRELOAD into cabinetd. The monotonic clock runs as ever, but when the control thread is about to wait for a
 * short time, and the threads of the ledger, sled and the policy have no work, the clock skips that wait. So every game
 * is played and committed in full, and no deadline is missed that would not be missed in real time.
 *
 * The wall clock counts as synced, begins DAYS ago, and moves by WALL_RATE times what is skipped. So games that follow
 * each other at once are dated as a cabinet's would be, and the ledger prunes them. The soak defines both names. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timex.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)
#define DAY_NS (86400 * SECOND_NS)
/* A longer wait is an idle cabinet's, and to skip those would let years pass between two games. */
#define LONGEST_SKIP_S 10
/* The ledger's and the policy's: the only threads but the control thread that wait in ppoll. */
#define HELPERS 2
#define PARKED UINT32_MAX

static int (*real_clock_gettime)(clockid_t, struct timespec *);
static int (*real_ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);
static long (*real_syscall)(long, ...);
static _Atomic int64_t skipped_ns;
/* The futex that sled's thread waits on for its next job. Rust's standard library keeps it at PARKED until then. */
static atomic_uint *_Atomic sled_futex;
/* For each helper: the descriptor that it is waiting on, or 0 while it works. */
static atomic_int wake_fds[HELPERS];
static atomic_int helpers_seen;
/* A thread that has run out of work signals this descriptor. */
static int gone_idle;
static const struct timespec no_time;

__attribute__((constructor)) static void set_up(void) {
    gone_idle = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    real_ppoll = dlsym(RTLD_NEXT, "ppoll");
    real_syscall = dlsym(RTLD_NEXT, "syscall");
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = real_clock_gettime(clock, time);
    if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME)) {
        int64_t ahead_ns = clock == CLOCK_MONOTONIC ? skipped_ns : skipped_ns * WALL_RATE - DAYS * DAY_NS;
        int64_t ns = time->tv_sec * SECOND_NS + time->tv_nsec + ahead_ns;
        *time = (struct timespec){ns / SECOND_NS, ns % SECOND_NS};
    }
    return result;
}

int adjtimex(struct timex *state) {
    (void)state;
    return TIME_OK;
}

long syscall(long number, ...) {
    long args[6];
    va_list list;
    va_start(list, number);
    for (int at = 0; at < 6; at++) {
        args[at] = va_arg(list, long);
    }
    va_end(list);
    char name[16];
    if (number == SYS_futex && (int)args[1] == FUTEX_WAIT_BITSET_PRIVATE && (uint32_t)args[2] == PARKED &&
        prctl(PR_GET_NAME, name) == 0 && strcmp(name, "sled") == 0) {
        sled_futex = (atomic_uint *)args[0];
        eventfd_write(gone_idle, 1);
    }
    return real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* A helper says that it works before it reads its descriptor, so in this order no work is overlooked. */
static bool helpers_are_idle(void) {
    struct pollfd woken[HELPERS];
    for (int helper = 0; helper < HELPERS; helper++) {
        woken[helper] = (struct pollfd){.fd = wake_fds[helper], .events = POLLIN};
    }
    bool idle = real_ppoll(woken, HELPERS, &no_time, NULL) == 0;
    for (int helper = 0; helper < HELPERS; helper++) {
        idle = idle && woken[helper].fd != 0 && wake_fds[helper] != 0;
    }
    return idle && sled_futex != NULL && *sled_futex == PARKED;
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    static _Thread_local int helper = -1;
    if (gettid() != getpid()) {
        if (helper < 0 && (helper = helpers_seen++) >= HELPERS) {
            abort();
        }
        wake_fds[helper] = fds[0].fd;
        eventfd_write(gone_idle, 1);
        int ready = real_ppoll(fds, count, timeout, mask);
        wake_fds[helper] = 0;
        return ready;
    }
    if (timeout == NULL || timeout->tv_sec >= LONGEST_SKIP_S) {
        return real_ppoll(fds, count, timeout, mask);
    }
    if (!helpers_are_idle()) {
        /* Ending a wait early does no harm: the control thread checks its inputs, and waits again. */
        struct pollfd all[count + 1];
        memcpy(all, fds, count * sizeof *fds);
        all[count] = (struct pollfd){.fd = gone_idle, .events = POLLIN};
        int ready = real_ppoll(all, count + 1, timeout, mask);
        memcpy(fds, all, count * sizeof *fds);
        eventfd_t signals;
        if (all[count].revents != 0 && eventfd_read(gone_idle, &signals) == 0) {
            ready--;
        }
        return ready;
    }
    int ready = real_ppoll(fds, count, &no_time, mask);
    if (ready == 0) {
        skipped_ns += timeout->tv_sec * SECOND_NS + timeout->tv_nsec;
    }
    return ready;
}
