/* Plain TCP on loopback. */
#include "tests/system/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in address_of(const char *endpoint) {
    const char *colon = strrchr(endpoint, ':');
    uint16_t port = colon ? (uint16_t)strtol(colon + 1, NULL, 10) : 0;
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int new_socket(void) {
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return -1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return descriptor;
}

int tcp_connect(const char *endpoint) {
    struct sockaddr_in address = address_of(endpoint);
    int descriptor = new_socket();
    if (descriptor < 0) return -1;
    if (connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0) return descriptor;
    close(descriptor);
    return -1;
}

int tcp_listen(const char *endpoint) {
    struct sockaddr_in address = address_of(endpoint);
    int descriptor = new_socket();
    if (descriptor < 0) return -1;
    if (bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(descriptor, SOMAXCONN) == 0) {
        return descriptor;
    }
    close(descriptor);
    return -1;
}
