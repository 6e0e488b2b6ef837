/* Asking a service for the pieces of a backup. */
#include "clients/c/backup.h"

#include "clients/c/core/admin_request.h"

/* A piece waits its turn behind the service's writes, on a disk that may be very busy. */
enum { PIECE_TIMEOUT_MS = 60000 };
#define BUSY_PAUSE (10 * MILLISECOND)

ncs_status backup_list_services(ncs_client *client, Ncs__Response **answer) {
    Ncs__Request request = request_empty(NCS__REQUEST__BODY_LIST);
    client_enter(client);
    call_deadline deadline = client_deadline(client, client->timeout_ms);
    ncs_status status = naming_ask(client, &request, &deadline, answer);
    client_leave(client);
    return response_expect(status, answer, NCS__RESPONSE__BODY_REGISTRATIONS);
}

ncs_status backup_read(ncs_client *client, const Ncs__Registration *service, uint64_t offset,
                       Ncs__Response **answer) {
    Ncs__Location location = location_of_registration(service);
    Ncs__Backup backup = NCS__BACKUP__INIT;
    backup.offset = offset;
    /* A service on etcd is busy for as long as it copies its store, a step for each request. */
    for (bool has_begun = offset > 0;; has_begun = true) {
        call_deadline deadline = client_deadline(client, PIECE_TIMEOUT_MS);
        Ncs__Request request = NCS__REQUEST__INIT;
        SET_REQUEST(request, backup, BACKUP, &backup);
        client_connection *connection = NULL;
        client_enter(client);
        ncs_status status =
            has_begun && !connections_reach(&client->connections, location.instance)
                ? fail(NCS_UNREACHABLE, "it has stopped, or the connection to it was lost")
                : connection_to_service(&client->connections, &location, &connection);
        if (!status) status = connection_ask(connection, &request, &deadline, answer);
        client_leave(client);
        if (status != NCS_BUSY)
            return response_expect(status, answer, NCS__RESPONSE__BODY_BACKUP_PIECE);
        status = admin_pause(client, deadline, BUSY_PAUSE);
        if (status) return status;
    }
}
