/* The user of a connection: SO_PEERCRED for a Unix socket, and sock_diag for TCP. */
#include "base/socket_user.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LOOPBACK_INDEX = 1, DEFAULT_OVERFLOW_USER = 65534 };

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} socket_address;

static ncs_status closed(void) {
    return fail(NCS_CLOSED, "the connection has closed");
}

static ncs_status unix_user(int fd, uid_t *user) {
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid == UNKNOWN_USER)
        return closed();
    *user = peer.uid;
    return NCS_OK;
}

/* The kernel itself finds an IPv4 socket from an IPv4-mapped address, and the reverse. */
static void copy_end(const socket_address *end, __be16 *port, __be32 address[4]) {
    bool is_six = end->any.sa_family == AF_INET6;
    *port = is_six ? end->six.sin6_port : end->four.sin_port;
    if (is_six)
        memcpy(address, &end->six.sin6_addr, sizeof end->six.sin6_addr);
    else
        *address = end->four.sin_addr.s_addr;
}

/* Finds the socket that runs from `far` to `near`. Returns 0 or an errno. */
static int find_socket(const socket_address *far, const socket_address *near,
                       struct inet_diag_msg *found) {
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = (uint8_t)near->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_if = LOOPBACK_INDEX,
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    copy_end(far, &request.body.id.idiag_sport, request.body.id.idiag_src);
    copy_end(near, &request.body.id.idiag_dport, request.body.id.idiag_dst);
    struct {
        struct nlmsghdr head;
        union {
            struct inet_diag_msg socket;
            struct nlmsgerr failure;
        };
    } reply = {0};
    int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (link < 0) return errno;
    /* Once connected, the socket hears only the kernel, which has answered when send returns. */
    const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
    bool answered = connect(link, (const struct sockaddr *)&kernel, sizeof kernel) == 0 &&
                    send(link, &request, sizeof request, 0) > 0 &&
                    recv(link, &reply, sizeof reply, 0) > 0;
    int error = answered ? 0 : errno;
    close(link);
    if (error) return error;
    if (reply.head.nlmsg_type == NLMSG_ERROR && reply.failure.error) return -reply.failure.error;
    *found = reply.socket;
    return reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY ? 0 : EPROTO;
}

static bool is_established(int fd) {
    struct tcp_info state;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state}) == 0 &&
           state.tcpi_state == TCP_ESTABLISHED;
}

static ncs_status tcp_user(int fd, const socket_address *near, uid_t *user) {
    socket_address far = {0};
    struct inet_diag_msg found = {0};
    if (getpeername(fd, &far.any, &(socklen_t){sizeof far}) != 0) return closed();
    int error = find_socket(&far, near, &found);
    if (error && error != ENOENT)
        return fail(NCS_SYSTEM, "the kernel's sock_diag cannot be asked: %s", strerror(error));
    /* Had this end been reset meanwhile, another's socket could have taken the same ports. */
    if (!is_established(fd)) return closed();
    /* With no such connection the kernel gives a listener on that port, if there is one. */
    if (error || found.idiag_state == TCP_LISTEN)
        return fail(NCS_NOT_FOUND, "it comes from another host or network namespace");
    /* A socket that was closed is reported as root's. */
    if (found.idiag_state != TCP_ESTABLISHED || !found.idiag_inode) return closed();
    *user = found.idiag_uid;
    return NCS_OK;
}

/* The number at that index in a file's first line, or `otherwise`. */
static unsigned long read_number(const char *path, int index, unsigned long otherwise) {
    char text[64] = "", *next = text;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return otherwise;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    unsigned long number = otherwise;
    for (int i = 0; size > 0 && i <= index; i++) number = strtoul(next, &next, 10);
    return number;
}

/* The kernel gives one id to all the users that a user namespace does not map. */
static bool stands_for_unmapped(uid_t user) {
    return user == read_number("/proc/sys/kernel/overflowuid", 0, DEFAULT_OVERFLOW_USER) &&
           read_number("/proc/self/uid_map", 2, 0) != UINT32_MAX;
}

ncs_status socket_user(int fd, uid_t *user) {
    *user = UNKNOWN_USER;
    socket_address near = {0};
    if (getsockname(fd, &near.any, &(socklen_t){sizeof near}) != 0) return closed();
    ncs_status status =
        near.any.sa_family == AF_UNIX ? unix_user(fd, user) : tcp_user(fd, &near, user);
    if (status || !stands_for_unmapped(*user)) return status;
    *user = UNKNOWN_USER;
    return fail(NCS_NOT_FOUND, "its user lies outside this user namespace");
}

uid_t socket_listening_user(const struct sockaddr *address, socklen_t size) {
    socket_address listening = {0}, nobody = {.any.sa_family = address->sa_family};
    struct inet_diag_msg found = {0};
    if (size > sizeof listening) return UNKNOWN_USER;
    memcpy(&listening, address, size);
    bool is_known = !find_socket(&listening, &nobody, &found) && found.idiag_state == TCP_LISTEN &&
                    !stands_for_unmapped(found.idiag_uid);
    return is_known ? found.idiag_uid : UNKNOWN_USER;
}
