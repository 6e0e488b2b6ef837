/* Reading and writing all the keys of an etcd. */
#include "tests/system/etcd_keys.h"

#include <stdlib.h>

#include "tests/system/etcd_nodes.h"
#include "tests/system/http.h"

const char *site_start_one_etcd(site *s) {
    static const char *const quick_election[] = {"--heartbeat-interval", "20", "--election-timeout",
                                                 "200", NULL};
    etcd_nodes *etcd = etcd_nodes_start(1, quick_election);
    site_defer(s, STAGE_MEMORY, etcd_nodes_end, etcd);
    return etcd->urls;
}

static json_t *ask(site *s, const char *url, const char *call, const char *request) {
    http_answer answer = http_post(s, site_format(s, "%s/v3/kv/%s", url, call), request);
    if (answer.status != 200) FAIL("etcd answered %ld: %s", answer.status, answer.body);
    return site_parse(s, answer.body);
}

json_t *etcd_keys_read(site *s, const char *url) {
    /* A range from one zero byte to one zero byte stands for every key. */
    json_t *answer = ask(s, url, "range", "{\"key\": \"AA==\", \"range_end\": \"AA==\"}");
    json_t *keys = json_object_get(answer, "kvs");
    require(json_array_size(keys) > 0);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *each = json_array_get(keys, i);
        json_object_del(each, "create_revision");
        json_object_del(each, "mod_revision");
        json_object_del(each, "version");
    }
    return keys;
}

void etcd_keys_write(site *s, const char *url, const json_t *keys) {
    enum { MOST_IN_A_TRANSACTION = 128 };
    for (size_t next = 0; next < json_array_size(keys);) {
        json_t *request = site_parse(s, "{\"success\": []}");
        for (size_t i = 0; i < MOST_IN_A_TRANSACTION && next < json_array_size(keys); i++)
            json_array_append_new(json_object_get(request, "success"),
                                  json_pack("{sO}", "request_put", json_array_get(keys, next++)));
        char *text = json_dumps(request, JSON_COMPACT);
        const char *copy = site_format(s, "%s", text);
        free(text);
        ask(s, url, "txn", copy);
    }
}
