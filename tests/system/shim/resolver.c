/* Stands between a program and getaddrinfo, which it gives only numbers. */
#include "tests/system/shim/resolver.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = 1024 };

static char folder[TEXT_SIZE / 2];
static int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);

__attribute__((constructor)) static void prepare(void) {
    const char *given = getenv(RESOLVER_FOLDER);
    snprintf(folder, sizeof folder, "%s", given ? given : "/nonexistent");
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
}

static int open_file(const char *name, const char *suffix, int flags) {
    char path[TEXT_SIZE];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, suffix);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void read_entry(const char *name, char text[TEXT_SIZE]) {
    int file = open_file(name, "", O_RDONLY);
    ssize_t size = file < 0 ? 0 : read(file, text, TEXT_SIZE - 1);
    text[size < 0 ? 0 : size] = '\0';
    if (file >= 0) close(file);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    int given = numeric.ai_flags;
    numeric.ai_flags |= AI_NUMERICHOST;
    int error = real(name, port, &numeric, found);
    if (!error || !name || (given & AI_NUMERICHOST)) return error;
    int asked = open_file(name, ".asked", O_WRONLY | O_CREAT | O_APPEND);
    if (asked < 0 || write(asked, "?", 1) != 1) return EAI_FAIL;
    close(asked);
    char text[TEXT_SIZE], *rest = NULL;
    for (read_entry(name, text); strcmp(text, RESOLVER_HANG) == 0; read_entry(name, text))
        usleep(10000);
    /* glibc frees a list entry by entry, so lists can be joined. */
    *found = NULL;
    struct addrinfo **end = found;
    for (char *each = strtok_r(text, " ", &rest); each; each = strtok_r(NULL, " ", &rest))
        if (real(each, port, &numeric, end) == 0)
            while (*end) end = &(*end)->ai_next;
    return *found ? 0 : EAI_NONAME;
}
