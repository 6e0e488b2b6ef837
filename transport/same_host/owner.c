/* Comparing the user of a Unix socket's listener with that of a TCP port. */
#include "transport/same_host/owner.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/socket_user.h"
#include "transport/endpoint.h"

static bool is_on_this_host(const char *endpoint, int family) {
    if (endpoint_is_loopback(endpoint)) return true;
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) != 0) return false;
    bool found = false;
    for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next)
        found = each->ifa_addr && each->ifa_addr->sa_family == family &&
                strcmp(endpoint_at(each->ifa_addr, endpoint).text, endpoint) == 0;
    freeifaddrs(all);
    return found;
}

/* UNKNOWN_USER unless it is an address of this host, in numbers, at which somebody listens. */
static uid_t owner_of(const char *endpoint) {
    endpoint_text host = endpoint_host(endpoint);
    struct addrinfo *address = NULL, wanted = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                               .ai_socktype = SOCK_STREAM};
    if (!*host.text || getaddrinfo(host.text, strrchr(endpoint, ':') + 1, &wanted, &address) != 0)
        return UNKNOWN_USER;
    uid_t user = is_on_this_host(endpoint, address->ai_family)
                     ? socket_listening_user(address->ai_addr, address->ai_addrlen)
                     : UNKNOWN_USER;
    freeaddrinfo(address);
    return user;
}

bool owner_is_trusted(int fd, const char *endpoint) {
    uid_t user = UNKNOWN_USER;
    return !socket_user(fd, &user) &&
           (user == 0 || user == geteuid() || user == owner_of(endpoint));
}
