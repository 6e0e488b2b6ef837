/* Opens the browser's listening socket, and checks the Host header of requests. */
#include "clients/browser/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"

typedef struct authority {
    char host[ADDRESS_HOST_SIZE]; /* without brackets or a final dot */
    const char *port;             /* "" if there is none */
} authority;

static bool is_port(const char *text) {
    return *text && !text[strspn(text, DIGITS)] && strtol(text, NULL, 10) <= UINT16_MAX;
}

static bool is_address(int family, const char *host) {
    struct in6_addr parsed;
    return inet_pton(family, host, &parsed) == 1;
}

static bool split(const char *text, authority *parts) {
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = bracketed ? strcspn(host, "]") : strspn(host, NAME_CHARACTERS);
    if (length == 0 || length >= sizeof parts->host || (bracketed && !host[length])) return false;
    const char *rest = host + length + bracketed;
    snprintf(parts->host, sizeof parts->host, "%.*s", (int)length - (host[length - 1] == '.'),
             host);
    parts->port = *rest ? rest + 1 : rest;
    return (!bracketed || is_address(AF_INET6, parts->host)) &&
           (!*rest || (*rest == ':' && is_port(parts->port)));
}

static bool is_loopback(const struct addrinfo *place) {
    const struct sockaddr_in *old = (const void *)place->ai_addr;
    const struct sockaddr_in6 *new = (const void *)place->ai_addr;
    if (place->ai_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&new->sin6_addr);
    return ntohl(old->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* NCS_NOT_FOUND if this host has no such address. */
static ncs_status listen_at(const struct addrinfo *place, const char *address, listener *opened) {
    const int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    int made = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0 || setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        bind(made, place->ai_addr, place->ai_addrlen) || listen(made, SOMAXCONN) ||
        getsockname(made, (struct sockaddr *)&bound, &size)) {
        bool absent = errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT;
        error_set("cannot listen on %s: %s", address, strerror(errno));
        if (made >= 0) close(made);
        return absent ? NCS_NOT_FOUND : NCS_SYSTEM;
    }
    char port[8] = "";
    getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    int host_length = (int)(strrchr(address, ':') - address);
    snprintf(opened->url, sizeof opened->url, "http://%.*s:%s/", host_length, address, port);
    opened->descriptor = made;
    return NCS_OK;
}

ncs_status address_listen(const char *address, bool insecure, listener *opened) {
    authority parts;
    if (!split(address, &parts) || !*parts.port)
        return fail(NCS_INVALID,
                    "\"%.300s\" is not HOST:PORT, such as 127.0.0.1:7380 or [::1]:7380", address);
    memcpy(opened->host, parts.host, sizeof opened->host);
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int error = getaddrinfo(parts.host, parts.port, &wanted, &found);
    if (error) return fail(NCS_INVALID, "cannot listen on %s: %s", address, gai_strerror(error));
    /* A name may have addresses that this host lacks, as where IPv6 is switched off. */
    ncs_status status = NCS_NOT_FOUND;
    for (const struct addrinfo *each = found; each && status == NCS_NOT_FOUND; each = each->ai_next)
        status =
            insecure || is_loopback(each)
                ? listen_at(each, address, opened)
                : fail(NCS_INVALID,
                       "%s is beyond loopback, where anyone could read every event; put a reverse "
                       "proxy in front of a loopback address, or give --insecure",
                       address);
    freeaddrinfo(found);
    return status == NCS_NOT_FOUND ? NCS_SYSTEM : status;
}

ncs_status address_check_name(const char *name) {
    authority parts;
    if (split(name, &parts)) return NCS_OK;
    return fail(NCS_INVALID, "\"%.300s\" is not a host's name, such as ncs.example.org", name);
}

bool address_admits(const listener *self, const flag_list *names, const char *header) {
    authority asked, allowed;
    if (!header || !split(header, &asked)) return false;
    for (size_t i = 0; i < names->count; i++)
        if (split(names->items[i], &allowed) && !strcasecmp(asked.host, allowed.host)) return true;
    return is_address(AF_INET, asked.host) || is_address(AF_INET6, asked.host) ||
           !strcasecmp(asked.host, "localhost") || !strcasecmp(asked.host, self->host);
}
