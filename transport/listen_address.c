/* Finds the addresses to listen on, as libzmq binds to no host name, and to one family only. */
#include "transport/listen_address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/status.h"

static const int families[] = {AF_INET, AF_INET6};

static socklen_t size_of(const struct sockaddr *address) {
    return address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static void add_address(endpoint_list *found, const struct sockaddr *address,
                        const char *endpoint) {
    endpoint_list_add(found, endpoint_at(address, endpoint).text);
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

static ncs_status find_by_name(const char *host, const char *endpoint, endpoint_list *found) {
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
                add_address(found, each->ai_addr, endpoint);
    freeaddrinfo(all);
    return found->count ? NCS_OK : fail(NCS_SYSTEM, "\"%s\" is the name of another host", host);
}

/* False if there is no such interface. An alias such as eth0:1 counts as one. */
static bool find_by_interface(const char *name, const char *endpoint, endpoint_list *found) {
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return false;
    bool exists = false;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct ifaddrs *each = all; each && !found->count; each = each->ifa_next) {
            if (strcmp(each->ifa_name, name) != 0) continue;
            exists = true;
            if (each->ifa_addr && each->ifa_addr->sa_family == families[i])
                add_address(found, each->ifa_addr, endpoint);
        }
    }
    freeifaddrs(all);
    return exists;
}

static ncs_status find_host(const char *host, const char *endpoint, endpoint_list *found) {
    struct addrinfo *number = NULL, wanted = {.ai_flags = AI_NUMERICHOST};
    if (getaddrinfo(strcmp(host, "*") ? host : "0.0.0.0", NULL, &wanted, &number) == 0) {
        add_address(found, number->ai_addr, endpoint);
        freeaddrinfo(number);
        return NCS_OK;
    }
    if (!find_by_interface(host, endpoint, found)) return find_by_name(host, endpoint, found);
    return found->count ? NCS_OK : fail(NCS_SYSTEM, "the interface has no address");
}

ncs_status listen_addresses_find(const char *endpoint, endpoint_list *found) {
    endpoint_text host = endpoint_host(endpoint);
    found->count = 0;
    if (!*host.text) {
        endpoint_list_add(found, endpoint);
        return NCS_OK;
    }
    ncs_status status = find_host(host.text, endpoint, found);
    return status ? fail(status, "cannot listen on %s: %s", endpoint, ncs_last_error()) : NCS_OK;
}
