/* libncs: the C client of ncservice.
 *
 * Calls return NCS_OK (0) or the kind of failure, and ncs_last_error() then has the cause. They are
 * thread-safe, and may be made from a handler or a callback.
 *
 * An options struct carries its own size, so that later releases can add to it:
 *
 *     ncs_client_options options = {.size = sizeof options, .name = "cryostat"};
 *
 * A NULL struct, or a NULL or zero member, means the default. Strings are UTF-8, and are copied. */
#ifndef NCS_H
#define NCS_H

#include <ncs/admin.h>
#include <ncs/buffer.h>
#include <ncs/client.h>
#include <ncs/consumer.h>
#include <ncs/event.h>
#include <ncs/history.h>
#include <ncs/poller.h>
#include <ncs/pool.h>
#include <ncs/realtime.h>
#include <ncs/request.h>
#include <ncs/status.h>
#include <ncs/supplier.h>
#include <ncs/type.h>

#endif
