/* Whether an address to listen on can be reached only from this host. */
#include "base/host.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* Longer than any address, so that what is cut short is none. */
enum { HOST_SIZE = 64 };

static bool host_is_loopback(const char *host) {
    struct in_addr four;
    if (inet_pton(AF_INET, host, &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    int length = (int)strnlen(host, HOST_SIZE);
    int brackets = *host == '[' && host[length - 1] == ']';
    char bare[HOST_SIZE];
    snprintf(bare, sizeof bare, "%.*s", length - 2 * brackets, host + brackets);
    struct in6_addr six;
    if (inet_pton(AF_INET6, bare, &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
    return strcasecmp(host, "localhost") == 0;
}

bool endpoint_is_loopback(const char *endpoint) {
    if (strncmp(endpoint, "ipc://", 6) == 0) return true;
    const char *colon = strrchr(endpoint, ':');
    if (strncmp(endpoint, "tcp://", 6) != 0 || colon < endpoint + 6) return false;
    char host[HOST_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)(colon - endpoint - 6), endpoint + 6);
    return strcmp(host, "lo") == 0 || host_is_loopback(host);
}
