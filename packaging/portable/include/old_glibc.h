/* What the product uses and glibc 2.17 lacks. The portable build includes this before every file.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 18)

#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U
#define F_ADD_SEALS 1033
#define F_GET_SEALS 1034
#define F_SEAL_SEAL 1
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#define F_SEAL_FUTURE_WRITE 16
#define O_TMPFILE (020000000 | O_DIRECTORY)
#define XFS_SUPER_MAGIC 0x58465342

static inline int memfd_create(const char *name, unsigned flags) {
    return (int)syscall(__NR_memfd_create, name, flags);
}

static inline pid_t gettid(void) {
    return (pid_t)syscall(__NR_gettid);
}

/* The kernel fills a request of up to 256 bytes whole, or not at all. */
static inline int getentropy(void *bytes, size_t size) {
    return TEMP_FAILURE_RETRY(syscall(__NR_getrandom, bytes, size, 0)) == (long)size ? 0 : -1;
}

static inline void explicit_bzero(void *bytes, size_t size) {
    memset(bytes, 0, size);
    __asm__ volatile("" : : "r"(bytes) : "memory");
}

static inline void *reallocarray(void *items, size_t count, size_t size) {
    size_t total = 0;
    if (!__builtin_mul_overflow(count, size, &total)) return realloc(items, total);
    errno = ENOMEM;
    return NULL;
}

/* Closes the descriptors that are open now. posix_spawn does not mind those that close meanwhile.
 */
static inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions,
                                                           int first) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) return errno;
    int error = 0;
    for (struct dirent *entry; !error && (entry = readdir(folder));) {
        long descriptor = strtol(entry->d_name, NULL, 10);
        if (descriptor >= first && descriptor < sysconf(_SC_OPEN_MAX))
            error = posix_spawn_file_actions_addclose(actions, (int)descriptor);
    }
    closedir(folder);
    return error;
}

/* Before glibc 2.24, the child exits if it is asked to reset a signal that it cannot. */
static inline int set_default_signals(posix_spawnattr_t *attributes, const sigset_t *signals) {
    if (strverscmp(gnu_get_libc_version(), "2.24") >= 0)
        return posix_spawnattr_setsigdefault(attributes, signals);
    sigset_t possible;
    sigemptyset(&possible);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN) &&
            sigismember(signals, number) == 1)
            sigaddset(&possible, number);
    return posix_spawnattr_setsigdefault(attributes, &possible);
}
#define posix_spawnattr_setsigdefault set_default_signals

#endif
