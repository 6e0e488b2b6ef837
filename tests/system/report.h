/* The JSON reports of the administrative calls. The values belong to the site. */
#ifndef TESTS_SYSTEM_REPORT_H
#define TESTS_SYSTEM_REPORT_H

#include "tests/system/site.h"

#include <jansson.h>

json_t *site_parse(site *s, const char *text);

/* ncs_admin_names, ncs_admin_channels and ncs_admin_info, through a client of the site's own. */
json_t *site_names(site *s);
json_t *site_channels(site *s);
json_t *site_info(site *s, const char *channel);

/* The consumer or supplier of that name in a channel's info, or NULL. */
json_t *site_consumer_info(site *s, const char *channel, const char *name);
json_t *site_supplier_info(site *s, const char *channel, const char *name);

/* Waits until the channel exists with exactly that many connected suppliers and consumers. */
void site_await_clients(site *s, const char *channel, size_t suppliers, size_t consumers);

/* The first object of the array whose `key` is that text, or NULL. */
json_t *report_find(const json_t *array, const char *key, const char *text);

/* A member that must be there, with that kind of value. report_length is for an array. */
int64_t report_integer(const json_t *object, const char *key);
const char *report_text(const json_t *object, const char *key);
bool report_flag(const json_t *object, const char *key);
size_t report_length(const json_t *object, const char *key);

#endif
