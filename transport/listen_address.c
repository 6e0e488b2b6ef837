/* Finds the addresses to listen on, as libzmq binds to no host name, and to one family only. */
#include "transport/listen_address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/status.h"

#define TCP "tcp://"

static const int families[] = {AF_INET, AF_INET6};

static socklen_t size_of(const struct sockaddr *address) {
    return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static void add_address(endpoint_list *found, const struct sockaddr *address, const char *port) {
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE];
    if (getnameinfo(address, size_of(address), host, sizeof host, NULL, 0, NI_NUMERICHOST)) return;
    bool six = address->sa_family == AF_INET6;
    endpoint_text item;
    snprintf(item.text, sizeof item.text, TCP "%s%s%s:%s", six ? "[" : "", host, six ? "]" : "",
             port);
    for (size_t i = 0; i < found->count; i++)
        if (strcmp(found->items[i].text, item.text) == 0) return;
    if (found->count < COUNT_OF(found->items)) found->items[found->count++] = item;
}

/* "localhost" has the address ::1 even where IPv6 is switched off. Any other failure is left for
 * the real bind to report. */
static bool is_own(const struct sockaddr *address) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return errno != EAFNOSUPPORT;
    bool own = bind(fd, address, size_of(address)) == 0 || errno != EADDRNOTAVAIL;
    close(fd);
    return own;
}

static ncs_status find_by_name(const char *host, const char *port, endpoint_list *found) {
    struct addrinfo *all = NULL, wanted = {.ai_socktype = SOCK_STREAM};
    errno = 0;
    int error = getaddrinfo(host, NULL, &wanted, &all);
    if (error && (error == EAI_SYSTEM || errno == EMFILE))
        return fail(NCS_SYSTEM, "%s", strerror(errno));
    if (error)
        return fail(NCS_SYSTEM, "the name \"%s\" does not resolve: %s", host, gai_strerror(error));
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct addrinfo *each = all; each; each = each->ai_next)
            if (each->ai_family == families[i] && is_own(each->ai_addr))
                add_address(found, each->ai_addr, port);
    freeaddrinfo(all);
    return found->count ? NCS_OK : fail(NCS_SYSTEM, "\"%s\" is the name of another host", host);
}

/* False if there is no such interface. An alias such as eth0:1 counts as one. */
static bool find_by_interface(const char *name, const char *port, endpoint_list *found) {
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return false;
    bool exists = false;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct ifaddrs *each = all; each && !found->count; each = each->ifa_next) {
            if (strcmp(each->ifa_name, name) != 0) continue;
            exists = true;
            if (each->ifa_addr && each->ifa_addr->sa_family == families[i])
                add_address(found, each->ifa_addr, port);
        }
    }
    freeifaddrs(all);
    return exists;
}

static ncs_status find_host(const char *host, const char *port, endpoint_list *found) {
    struct addrinfo *number = NULL, wanted = {.ai_flags = AI_NUMERICHOST};
    if (getaddrinfo(strcmp(host, "*") ? host : "0.0.0.0", NULL, &wanted, &number) == 0) {
        add_address(found, number->ai_addr, port);
        freeaddrinfo(number);
        return NCS_OK;
    }
    if (!find_by_interface(host, port, found)) return find_by_name(host, port, found);
    return found->count ? NCS_OK : fail(NCS_SYSTEM, "the interface has no address");
}

ncs_status listen_addresses_find(const char *endpoint, endpoint_list *found) {
    endpoint_text copy;
    snprintf(copy.text, sizeof copy.text, "%s", endpoint);
    found->count = 0;
    if (strncmp(endpoint, TCP, strlen(TCP)) != 0) {
        found->items[found->count++] = copy;
        return NCS_OK;
    }
    char *host = copy.text + strlen(TCP), *colon = strrchr(host, ':');
    *colon = '\0';
    if (*host == '[' && colon[-1] == ']') {
        host++;
        colon[-1] = '\0';
    }
    ncs_status status = find_host(host, colon + 1, found);
    return status ? fail(status, "cannot listen on %s: %s", endpoint, ncs_last_error()) : NCS_OK;
}
