/* Stand-ins for the C library's functions, which so see the calls of every library. */
#include "tests/system/shim/usage.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

static _Thread_local usage used;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

#ifdef SANITIZED
/* A sanitizer owns the allocator, and calls this for each allocation. */
EXPORTED void __sanitizer_malloc_hook(const volatile void *memory, size_t size);

void __sanitizer_malloc_hook(const volatile void *memory, size_t size) {
    (void)memory;
    (void)size;
    used.allocations++;
}
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

EXPORTED void *malloc(size_t size) {
    used.allocations++;
    return __libc_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size) {
    used.allocations++;
    return __libc_calloc(nmemb, size);
}

EXPORTED void *realloc(void *ptr, size_t size) {
    used.allocations++;
    return __libc_realloc(ptr, size);
}
#endif

typedef int lock_fn(pthread_mutex_t *mutex);

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static lock_fn *_Atomic real;
    if (!real) real = (lock_fn *)dlsym(RTLD_NEXT, "pthread_mutex_lock");
    used.locks++;
    return atomic_load(&real)(mutex);
}

usage usage_now(void) {
    return used;
}

usage usage_since(usage before) {
    return (usage){used.allocations - before.allocations, used.locks - before.locks};
}
