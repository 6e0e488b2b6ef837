/* Finding free ports. */
#include "bench/harness/ports.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

ncs_status ports_find(int *ports, size_t count) {
    int probes[MAX_PORTS];
    size_t opened = 0;
    ncs_status status = count <= MAX_PORTS ? NCS_OK : fail(NCS_LIMIT, "too many ports");
    while (!status && opened < count) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        int probe = probes[opened] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (probe < 0 || bind(probe, (struct sockaddr *)&address, size) != 0 ||
            getsockname(probe, (struct sockaddr *)&address, &size) != 0)
            status = fail(NCS_SYSTEM, "no free port: %s", strerror(errno));
        if (probe >= 0) ports[opened++] = ntohs(address.sin_port);
    }
    while (opened) close(probes[--opened]);
    return status;
}
