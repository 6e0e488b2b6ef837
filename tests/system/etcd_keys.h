/* All the keys of an etcd that a site owns, read and written through etcd's JSON gateway. */
#ifndef TESTS_SYSTEM_ETCD_KEYS_H
#define TESTS_SYSTEM_ETCD_KEYS_H

#include "tests/system/harness.h"

/* Starts one node, which ends with the site. Returns its URL. */
const char *site_start_one_etcd(site *s);

/* An array with an object for each key, whose "key" and "value" are in base64. It belongs to the
 * site. */
json_t *etcd_keys_read(site *s, const char *url);

/* Puts each key of such an array. */
void etcd_keys_write(site *s, const char *url, const json_t *keys);

#endif
