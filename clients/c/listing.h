/* The listings that `ncs ls` and the monitor need beyond the public ones. */
#ifndef CLIENT_LISTING_H
#define CLIENT_LISTING_H

#include <ncs/client.h>

/* As ncs_admin_channels. But when it fails only because some services are missing, it sets `json`
 * all the same, to the channels of the others. It takes the client's lock itself. */
ncs_status listing_channels(ncs_client *client, char **json);

typedef struct survey survey;

/* For listing_survey. NULL when out of memory. Close it before the client. */
survey *listing_open_survey(ncs_client *client);
void listing_close_survey(survey *self);

/* As ncs_admin_overview, for a caller that asks again and again: see survey.h. If naming does not
 * answer it fails, but sets `json` all the same, to the services that it knows and "naming_error".
 * A service that answers, and that naming does not list, has "registered": false. */
ncs_status listing_survey(survey *site, char **json);

#endif
