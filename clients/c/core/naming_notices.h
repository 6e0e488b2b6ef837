/* What a client does when a naming daemon announces an instance of a service. */
#ifndef CLIENT_CORE_NAMING_NOTICES_H
#define CLIENT_CORE_NAMING_NOTICES_H

#include "clients/c/core/connection.h"

/* It is the `on_registered` of a client's connection_events. */
void naming_notices_take(connection_set *set, const Ncs__Location *location);

#endif
