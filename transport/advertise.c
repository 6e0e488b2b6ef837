/* The address by which other hosts reach a daemon that listens on all interfaces. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "transport/endpoint.h"

typedef struct host_text {
    char text[INET6_ADDRSTRLEN];
} host_text;

/* False for an address that means nothing to other hosts. */
static bool write_host(const struct sockaddr *address, host_text *host) {
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    bool is_four = address->sa_family == AF_INET;
    if (is_four ? ntohl(four->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                : IN6_IS_ADDR_LOOPBACK(&six->sin6_addr) || IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr))
        return false;
    return getnameinfo(address, is_four ? sizeof *four : sizeof *six, host->text, sizeof host->text,
                       NULL, 0, NI_NUMERICHOST) == 0;
}

/* Connecting a datagram socket chooses a route, and sends nothing. */
static bool find_source(const char *target, int family, host_text *host) {
    struct addrinfo *found = NULL, wanted = {.ai_family = family, .ai_socktype = SOCK_DGRAM};
    if (getaddrinfo(target, "9", &wanted, &found) != 0) return false;
    bool known = false;
    for (const struct addrinfo *each = found; each && !known; each = each->ai_next) {
        struct sockaddr_in6 own = {0}; /* the larger of the two kinds */
        int fd = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (fd < 0) continue;
        known = connect(fd, each->ai_addr, each->ai_addrlen) == 0 &&
                getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
                write_host((struct sockaddr *)&own, host);
        close(fd);
    }
    freeaddrinfo(found);
    return known;
}

static bool find_toward_naming(const char *naming, int family, host_text *host) {
    endpoint_list daemons;
    if (endpoint_list_read(naming, false, &daemons)) return false;
    for (size_t i = 0; i < daemons.count; i++) {
        char *name = daemons.items[i].text;
        if (strncmp(name, "tcp://", 6) != 0) continue;
        *strrchr(name, ':') = '\0';
        name += 6 + (name[6] == '[');
        name[strcspn(name, "]")] = '\0';
        if (find_source(name, family, host)) return true;
    }
    return false;
}

/* Of the interfaces that are up, the first with an address of that family. */
static bool find_interface(int family, host_text *host) {
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return false;
    bool known = false;
    for (const struct ifaddrs *each = all; each && !known; each = each->ifa_next)
        known = each->ifa_addr && each->ifa_addr->sa_family == family &&
                (each->ifa_flags & IFF_RUNNING) && write_host(each->ifa_addr, host);
    freeifaddrs(all);
    return known;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

endpoint_text endpoint_to_advertise(const char *listening, const char *naming) {
    endpoint_text chosen;
    snprintf(chosen.text, sizeof chosen.text, "%s", listening);
    /* A socket on all IPv6 interfaces takes IPv4 connections too. */
    bool both = starts_with(listening, "tcp://[::]:");
    if (!both && !starts_with(listening, "tcp://0.0.0.0:") && !starts_with(listening, "tcp://*:"))
        return chosen;
    host_text host;
    if (!find_toward_naming(naming, both ? AF_UNSPEC : AF_INET, &host) &&
        !find_interface(AF_INET, &host) && !(both && find_interface(AF_INET6, &host)))
        host = (host_text){"127.0.0.1"};
    bool six = strchr(host.text, ':');
    snprintf(chosen.text, sizeof chosen.text, "tcp://%s%s%s%s", six ? "[" : "", host.text,
             six ? "]" : "", strrchr(listening, ':'));
    return chosen;
}
