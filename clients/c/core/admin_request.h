/* Sends an admin request to a service and awaits the answer, for the public calls that
 * manage or read channels. */
#ifndef CLIENT_ADMIN_REQUEST_H
#define CLIENT_ADMIN_REQUEST_H

#include "clients/c/core/naming_query.h"

/* Passes a failure on, with advice if the service is too old for the request. Otherwise checks that
 * the answer has that body, and frees it if not. */
ncs_status response_expect(ncs_status status, Ncs__Response **answer, Ncs__Response__BodyCase body);

/* On success the caller frees the answer, which holds a report. */
ncs_status admin_ask(ncs_client *client, const Ncs__Location *location, Ncs__Admin *admin,
                     const call_deadline *deadline, Ncs__Response **answer);

/* Lets time pass, no longer than the deadline allows. It takes the lock itself. */
ncs_status admin_pause(ncs_client *client, call_deadline deadline, int64_t duration);

/* Asks the channel's service, and takes the lock itself. On success the caller frees the answer,
 * which holds a report. */
ncs_status admin_ask_about(ncs_client *client, const char *channel, Ncs__Admin *admin,
                           Ncs__Response **answer);

/* The same, and again for as long as the service is busy, within the client's timeout. */
ncs_status admin_ask_for_page(ncs_client *client, const char *channel, Ncs__Admin *admin,
                              Ncs__Response **answer);

/* Logs a warning if the filter failed on some of a page's `items`, such as "events", and returns
 * whether it did. */
bool admin_warn_of_filter(ncs_client *client, const char *items, const char *channel,
                          const Ncs__Report *page);

#endif
