/* The addresses by which other hosts reach a daemon. */
#include "transport/advertise.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/status.h"

/* A socket on all IPv6 interfaces takes IPv4 connections too. */
static bool takes_all(const char *listening, int family) {
    endpoint_text host = endpoint_host(listening);
    if (strcmp(host.text, "::") == 0) return family == AF_INET || family == AF_INET6;
    return family == AF_INET && (strcmp(host.text, "0.0.0.0") == 0 || strcmp(host.text, "*") == 0);
}

static bool means_something_elsewhere(const struct sockaddr *address) {
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    if (address->sa_family == AF_INET) return ntohl(four->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET;
    return address->sa_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(&six->sin6_addr) &&
           !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr);
}

/* Adds the endpoints that listen at one of this host's addresses. */
static void add_at(const struct sockaddr *address, const endpoint_list *listening,
                   endpoint_list *chosen) {
    if (!means_something_elsewhere(address)) return;
    for (size_t i = 0; i < listening->count; i++) {
        const char *each = listening->items[i].text;
        endpoint_text there = endpoint_at(address, each);
        if (takes_all(each, address->sa_family) || strcmp(each, there.text) == 0)
            endpoint_list_add(chosen, there.text);
    }
}

/* Connecting a datagram socket chooses a route, and sends nothing. */
static void add_facing(const char *naming, const endpoint_list *listening, endpoint_list *chosen) {
    struct addrinfo *to = NULL, wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    if (endpoint_has_name(naming) || getaddrinfo(endpoint_host(naming).text, "9", &wanted, &to))
        return;
    struct sockaddr_in6 own = {0}; /* the larger of the two kinds */
    int fd = socket(to->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, to->ai_addr, to->ai_addrlen) == 0 &&
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0)
        add_at((struct sockaddr *)&own, listening, chosen);
    if (fd >= 0) close(fd);
    freeaddrinfo(to);
}

static void add_interfaces(const endpoint_list *listening, endpoint_list *chosen) {
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return;
    for (int pass = 0; pass < 2; pass++)
        for (const struct ifaddrs *each = all; each; each = each->ifa_next)
            if (each->ifa_addr && each->ifa_addr->sa_family == (pass ? AF_INET6 : AF_INET) &&
                (each->ifa_flags & IFF_RUNNING))
                add_at(each->ifa_addr, listening, chosen);
    freeifaddrs(all);
}

static bool any_takes_all(const endpoint_list *listening) {
    for (size_t i = 0; i < listening->count; i++)
        if (takes_all(listening->items[i].text, AF_INET)) return true;
    return false;
}

void advertise_choose(const endpoint_list *listening, const endpoint_list *naming,
                      endpoint_list *chosen) {
    chosen->count = 0;
    for (size_t i = 0; i < naming->count; i++) add_facing(naming->items[i].text, listening, chosen);
    for (size_t i = 0; i < listening->count; i++) {
        const char *each = listening->items[i].text;
        if (!takes_all(each, AF_INET) && !endpoint_is_loopback(each))
            endpoint_list_add(chosen, each);
    }
    if (any_takes_all(listening)) add_interfaces(listening, chosen);
    struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (size_t i = 0; i < listening->count; i++) {
        const char *each = listening->items[i].text;
        if (endpoint_is_loopback(each))
            endpoint_list_add(chosen, each);
        else if (!chosen->count)
            endpoint_list_add(chosen, endpoint_at((struct sockaddr *)&loopback, each).text);
    }
}

ncs_status advertise_watch(const endpoint_list *listening, int *fd) {
    *fd = -1;
    if (!any_takes_all(listening)) return NCS_OK;
    struct sockaddr_nl changes = {AF_NETLINK, .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR |
                                                           RTMGRP_IPV6_IFADDR};
    *fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (*fd >= 0 && bind(*fd, (struct sockaddr *)&changes, sizeof changes) == 0) return NCS_OK;
    return fail(NCS_SYSTEM, "cannot follow this host's addresses: %s; name them with --advertise",
                strerror(errno));
}

void advertise_drain(int fd) {
    /* The addresses are read afresh, so neither these messages nor their loss matter. */
    char ignored;
    while (recv(fd, &ignored, 1, 0) >= 0 || errno == ENOBUFS) {
    }
}
