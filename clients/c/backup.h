/* The calls that `ncs backup` needs beyond the public ones. Each takes the client's lock itself. */
#ifndef CLIENT_BACKUP_H
#define CLIENT_BACKUP_H

#include <ncs/client.h>

#include "schemas/frame.h"

/* Gives an answer with `registrations`, which the caller frees. */
ncs_status backup_list_services(ncs_client *client, Ncs__Response **answer);

/* Gives an answer with the `backup_piece` at that offset, which the caller frees. The offset 0
 * begins a backup, and each later one must be where the last piece ended. */
ncs_status backup_read(ncs_client *client, const Ncs__Registration *service, uint64_t offset,
                       Ncs__Response **answer);

#endif
