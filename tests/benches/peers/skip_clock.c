/* For LD_PRELOAD into cabinetd. The monotonic clock runs as ever, but when the control thread is about to wait for a
 * short time, and neither the ledger's thread nor the policy's has work, the clock skips that wait. So every game is
 * played and committed in full, and no deadline is missed that would not be missed in real time.
 *
 * The wall clock counts as synced, begins DAYS ago, and moves by WALL_RATE times what is skipped. So games that follow
 * each other at once are dated as a cabinet's would be, and the ledger prunes them. The soak defines both names. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timex.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)
#define DAY_NS (86400 * SECOND_NS)
/* A longer wait is an idle cabinet's, and to skip those would let years pass between two games. */
#define LONGEST_SKIP_S 10
/* The ledger's and the policy's: the only threads but the control thread that wait in ppoll. */
#define HELPERS 2

static int (*real_clock_gettime)(clockid_t, struct timespec *);
static int (*real_ppoll)(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *);
static _Atomic int64_t skipped_ns;
/* For each helper: the descriptor that it is waiting on, or 0 while it works. */
static atomic_int bells[HELPERS];
static atomic_int helpers_seen;
/* Rung by a helper that has run out of work. */
static int gone_idle;
static const struct timespec no_time;

__attribute__((constructor)) static void set_up(void) {
    gone_idle = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    real_ppoll = dlsym(RTLD_NEXT, "ppoll");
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

/* A helper says that it works before it silences its bell, so in this order no work is overlooked. */
static bool helpers_are_idle(void) {
    struct pollfd rung[HELPERS];
    for (int helper = 0; helper < HELPERS; helper++) {
        rung[helper] = (struct pollfd){.fd = bells[helper], .events = POLLIN};
    }
    bool idle = real_ppoll(rung, HELPERS, &no_time, NULL) == 0;
    for (int helper = 0; helper < HELPERS; helper++) {
        idle = idle && rung[helper].fd != 0 && bells[helper] != 0;
    }
    return idle;
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    static _Thread_local int helper = -1;
    if (gettid() != getpid()) {
        if (helper < 0 && (helper = helpers_seen++) >= HELPERS) {
            abort();
        }
        bells[helper] = fds[0].fd;
        eventfd_write(gone_idle, 1);
        int ready = real_ppoll(fds, count, timeout, mask);
        bells[helper] = 0;
        return ready;
    }
    if (timeout == NULL || timeout->tv_sec >= LONGEST_SKIP_S) {
        return real_ppoll(fds, count, timeout, mask);
    }
    if (!helpers_are_idle()) {
        /* Ending a wait early does no harm: the control thread looks round, and waits again. */
        struct pollfd all[count + 1];
        memcpy(all, fds, count * sizeof *fds);
        all[count] = (struct pollfd){.fd = gone_idle, .events = POLLIN};
        int ready = real_ppoll(all, count + 1, timeout, mask);
        memcpy(fds, all, count * sizeof *fds);
        eventfd_t rings;
        if (all[count].revents != 0 && eventfd_read(gone_idle, &rings) == 0) {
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
