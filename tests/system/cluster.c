/* The daemons of a site on etcd. */
#include "tests/system/cluster.h"

#include "tests/system/cli.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum { MAX_WORDS = 40 };

etcd_nodes *site_start_etcd(site *s) {
    etcd_nodes *nodes = etcd_nodes_start(ETCD_MAX_NODES, NULL);
    site_defer(s, STAGE_PROCESSES, etcd_nodes_end, nodes);
    return nodes;
}

cluster *cluster_new(site *s, etcd_nodes *etcd, const char *const *flags) {
    cluster *c = site_alloc(s, sizeof *c);
    *c = (cluster){s, etcd, flags,
                   .naming_endpoints = {s->naming_endpoint, site_reserve_endpoint(s)}};
    return c;
}

void cluster_start_naming(cluster *c, size_t index) {
    site *s = c->site;
    c->naming[index] = process_start(s, ARGS("ncnaming", "--listen", c->naming_endpoints[index],
                                             "--cdb", s->cdb, c->hosts[0] ? "--insecure" : NULL));
    process_expect_clean_stop(c->naming[index]);
    process_await_ready(c->naming[index]);
}

static size_t add_words(const char **command, size_t count, const char *const *words) {
    for (; words && *words; words++) {
        require(count + 1 < MAX_WORDS);
        command[count++] = *words;
    }
    return count;
}

void cluster_start_instance(cluster *c, size_t index) {
    site *s = c->site;
    const char *command[MAX_WORDS] = {NULL};
    const process *host = c->hosts[index];
    size_t count = add_words(
        command, 0,
        host ? ARGS("nsenter", "--net", "--target", site_format(s, "%d", (int)process_pid(host)),
                    built_program(s, "ncservice"), "--listen", "tcp://0.0.0.0:7301", "--insecure")
             : ARGS("ncservice", "--listen", site_reserve_endpoint(s)));
    count = add_words(command, count,
                      ARGS("--cdb", s->cdb, "--data", site_format(s, "%s/%zu", s->data, index),
                           "--etcd", c->etcd_urls[index] ? c->etcd_urls[index] : c->etcd->urls,
                           "--etcd-prefix", s->folder));
    add_words(command, count, c->flags);
    c->instances[index] = process_start(s, command);
    process_expect_clean_stop(c->instances[index]);
    process_await_ready(c->instances[index]);
}

void cluster_start(cluster *c) {
    site *s = c->site;
    s->naming_endpoint = site_format(s, "%s,%s", c->naming_endpoints[0], c->naming_endpoints[1]);
    setenv("NCS_NAMING", s->naming_endpoint, 1);
    for (size_t i = 0; i < NAMING_DAEMONS; i++) cluster_start_naming(c, i);
    for (size_t i = 0; i < INSTANCES; i++) cluster_start_instance(c, i);
}

size_t instance_terms(process *instance) {
    return count_text(process_err(instance), "active, for term");
}

bool instance_is_active(process *instance) {
    const char *log = process_err(instance);
    return process_running(instance) &&
           count_text(log, "active, for term") > count_text(log, "no longer active");
}

size_t cluster_active(cluster *c) {
    bool second = false;
    WAIT_WITHIN(CLUSTER_PATIENCE_MS, (second = instance_is_active(c->instances[1])) !=
                                         instance_is_active(c->instances[0]));
    return second;
}

const char *cluster_key(cluster *c, const char *name) {
    const char *key = site_format(c->site, "%s/default/%s", c->site->folder, name);
    return process_run(c->site, key, ARGS("base64", "--wrap=0")).out;
}

json_t *site_call_etcd(site *s, const etcd_nodes *etcd, const char *path, const char *request) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    CURL *easy = curl_easy_init();
    require(out && easy);
    curl_easy_setopt(easy, CURLOPT_URL, site_format(s, "%s/v3/%s", etcd->nodes[0].url, path));
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)PATIENCE_MS);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, out);
    CURLcode result = curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    fclose(out);
    json_t *answer = result == CURLE_OK ? site_parse(s, text) : NULL;
    free(text);
    return answer;
}

json_t *site_ask_etcd(site *s, const etcd_nodes *etcd, const char *path, const char *request) {
    json_t *answer = site_call_etcd(s, etcd, path, request);
    require(json_object_get(answer, "header"));
    return answer;
}

json_t *cluster_ask_etcd(cluster *c, const char *path, const char *start) {
    site *s = c->site;
    const char *request =
        site_format(s, "{\"key\": \"%s\", \"range_end\": \"%s\"}", cluster_key(c, start),
                    cluster_key(c, site_format(s, "%s\x7f", start)));
    return site_ask_etcd(s, c->etcd, path, request);
}

ncs_status publish_noise(ncs_supplier *supplier, int64_t number) {
    static uint8_t noise[100000];
    require(getrandom(noise, sizeof noise, 0) == sizeof noise);
    Probe__Sample sample = PROBE__SAMPLE__INIT;
    sample.number = number;
    sample.padding = (ProtobufCBinaryData){sizeof noise, noise};
    return ncs_publish(supplier, &sample.base, NULL);
}
