/* Sends requests to etcd's JSON gateway with libcurl, moving to the next member after a failure. */
#include "ncservice/etcd/gateway.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "schemas/base64.h"

enum { MAX_MEMBERS = 16, MAX_URL = 300, MAX_ANSWER = 256 * 1024 * 1024 };

/* gRPC's status codes, which the gateway passes on. */
enum {
    INVALID_ARGUMENT = 3,
    NOT_FOUND = 5,
    PERMISSION_DENIED = 7,
    RESOURCE_EXHAUSTED = 8,
    OUT_OF_RANGE = 11,
    UNAUTHENTICATED = 16
};

struct gateway {
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    char members[MAX_MEMBERS][MAX_URL];
    size_t count, current;
    buffer received;
    char trouble[CURL_ERROR_SIZE];
    atomic_bool aborted;
};

/* Opening */

/* As for etcdctl, a bare HOST:PORT will do. */
static ncs_status add_member(gateway *self, const char *text, bool tls) {
    if (self->count == MAX_MEMBERS)
        return fail(NCS_INVALID, "--etcd takes at most %d URLs", MAX_MEMBERS);
    char *url = self->members[self->count++];
    const char *scheme = strstr(text, "://") ? "" : tls ? "https://" : "http://";
    int length = snprintf(url, MAX_URL, "%s%s", scheme, text);
    bool secure = strncasecmp(url, "https://", 8) == 0;
    CURLU *parsed = curl_url();
    bool valid = parsed && length < MAX_URL && (secure || strncasecmp(url, "http://", 7) == 0) &&
                 !strpbrk(url, "?#@") && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    if (!valid)
        return fail(NCS_INVALID, "\"%s\" in --etcd is no URL such as http://10.0.0.1:2379", text);
    if (tls && !secure)
        return fail(NCS_INVALID,
                    "\"%s\" in --etcd is not https, so it would ignore the certificates", text);
    if (url[length - 1] == '/') url[length - 1] = '\0';
    return NCS_OK;
}

static ncs_status add_members(gateway *self, const etcd_options *options) {
    char *list = strdup(options->urls), *rest = NULL;
    ncs_status status = list ? NCS_OK : fail_memory();
    for (char *next = list, *each; !status && (each = strtok_r(next, ", \t\r\n", &rest));
         next = NULL)
        status = add_member(self, each, options->ca || options->cert);
    free(list);
    return status || self->count ? status : fail(NCS_INVALID, "--etcd names no URL");
}

static ncs_status check_files(const etcd_options *options) {
    if (!options->cert != !options->key)
        return fail(NCS_INVALID, "--etcd-cert and --etcd-key go together");
    const char *const files[] = {options->ca, options->cert, options->key};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return fail(NCS_INVALID, "cannot read %s: %s", files[i], strerror(errno));
    return NCS_OK;
}

static size_t receive(char *data, size_t one, size_t size, void *user) {
    (void)one;
    buffer *received = user;
    buffer_append(received, data, size);
    return received->failed || received->size > MAX_ANSWER ? 0 : size;
}

/* A libcurl that was built on another distribution, as the wheel's is, looks for the system's
 * authorities in the wrong place. */
static void trust_host(CURL *easy) {
    static const char *const bundles[] = {
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* the RHEL family */
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu and Arch */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (access(bundles[i], R_OK) == 0) curl_easy_setopt(easy, CURLOPT_CAINFO, bundles[i]);
}

static ncs_status prepare(gateway *self, const etcd_options *options) {
    /* The first saves a round trip, and with the second a member that has no leader says so at
     * once. */
    static const char *const headers[] = {"Expect:", "Grpc-Metadata-Hasleader: true",
                                          "Content-Type: application/json"};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct curl_slist *longer = curl_slist_append(self->headers, headers[i]);
        if (!longer) return fail_memory();
        self->headers = longer;
    }
    self->multi = curl_multi_init();
    CURL *easy = self->easy = curl_easy_init();
    if (!easy || !self->multi) return fail_memory();
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, self->headers);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    /* Each new connection looks its name up again. */
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* A call that is given up does not wait for its lookup, whose thread then ends by itself. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    /* etcd shares its port with gRPC, to which it hands what comes as HTTP/2. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &self->received);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, self->trouble);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, options->cert);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, options->key);
    if (options->ca) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else {
        trust_host(easy);
    }
    return NCS_OK;
}

ncs_status gateway_open(const etcd_options *options, gateway **opened) {
    gateway *self = calloc(1, sizeof *self);
    ncs_status status = self ? check_files(options) : fail_memory();
    if (!status) status = add_members(self, options);
    if (!status && options->first_member < self->count) self->current = options->first_member;
    if (!status) status = prepare(self, options);
    if (status) gateway_close(&self);
    *opened = self;
    return status;
}

void gateway_close(gateway **self) {
    gateway *old = *self;
    if (!old) return;
    curl_easy_cleanup(old->easy);
    curl_multi_cleanup(old->multi);
    curl_slist_free_all(old->headers);
    buffer_free(&old->received);
    free(old);
    *self = NULL;
}

/* Calling */

void gateway_abort(gateway *self) {
    atomic_store(&self->aborted, true);
    curl_multi_wakeup(self->multi);
}

static CURLcode transfer(gateway *self, int64_t deadline) {
    if (curl_multi_add_handle(self->multi, self->easy) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
    int running = 1, left = 0;
    /* An answer that came while this process was stopped is read before the deadline is judged. */
    while (!atomic_load(&self->aborted) && curl_multi_perform(self->multi, &running) == CURLM_OK &&
           running && clock_steady() < deadline)
        curl_multi_poll(self->multi, NULL, 0,
                        clock_poll_timeout(MIN(deadline, clock_steady() + SECOND), clock_steady()),
                        NULL);
    const CURLMsg *done = curl_multi_info_read(self->multi, &left);
    CURLcode result = done ? done->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_off_t resolved_at = 0;
    curl_easy_getinfo(self->easy, CURLINFO_NAMELOOKUP_TIME_T, &resolved_at);
    curl_multi_remove_handle(self->multi, self->easy);
    if (!done && !resolved_at)
        snprintf(self->trouble, sizeof self->trouble, "the name server has not answered");
    return result;
}

static ncs_status explain_transfer(const gateway *self, CURLcode result) {
    bool refused = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CERTPROBLEM ||
                   result == CURLE_SSL_CACERT_BADFILE;
    static const char *const alerts[] = {"certificate", "unknown ca", "handshake failure"};
    for (size_t i = 0; i < COUNT_OF(alerts); i++)
        refused |= strstr(self->trouble, alerts[i]) != NULL;
    /* This alert, which newer releases of etcd send, does not say what it is about. */
    if (strstr(self->trouble, "alert unknown ca"))
        return fail(
            NCS_DENIED,
            "it does not trust the authority that signed the certificate of --etcd-cert (%s)",
            self->trouble);
    return fail(refused ? NCS_DENIED : NCS_UNREACHABLE, "%s",
                *self->trouble ? self->trouble : curl_easy_strerror(result));
}

/* Under TLS 1.3 a server judges our certificate after the handshake, so its refusal mostly shows as
 * a broken connection. A bare handshake of TLS 1.2 tells the two apart. */
static ncs_status explain_failure(gateway *self, const char *member, CURLcode result,
                                  int64_t deadline) {
    failure first = failure_keep(explain_transfer(self, result));
    bool broken =
        result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR || result == CURLE_GOT_NOTHING;
    if (first.status == NCS_DENIED || !broken || strncasecmp(member, "https:", 6) != 0)
        return first.status;
    curl_easy_setopt(self->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(self->easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_MAX_TLSv1_2);
    result = transfer(self, deadline);
    curl_easy_setopt(self->easy, CURLOPT_CONNECT_ONLY, 0L);
    curl_easy_setopt(self->easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_DEFAULT);
    return result && explain_transfer(self, result) == NCS_DENIED ? NCS_DENIED
                                                                  : failure_restore(&first);
}

/* Whether a certificate in PEM lists the uses of its key, and clientAuth is not among them. */
static bool lacks_client_auth(const char *pem) {
    /* The object identifiers of the extended key usage and of clientAuth, as DER has them. */
    static const char usages[] = "\x06\x03\x55\x1d\x25",
                      client[] = "\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x02";
    buffer text = {0}, der = {0};
    for (const char *at = pem + strcspn(pem, "\n"); *at && *at != '-'; at++)
        if (*at != '\n' && *at != '\r') buffer_append(&text, at, 1);
    bool lacks = text.size && base64_parse(&der, (const char *)text.data, text.size) && der.size &&
                 memmem(der.data, der.size, usages, strlen(usages)) &&
                 !memmem(der.data, der.size, client, strlen(client));
    buffer_free(&text);
    buffer_free(&der);
    return lacks;
}

/* The gateway is a client of its own member, to which it shows the server's certificate. If that is
 * refused, etcd 3.4 says only "connection closed", as it may while it stops. So the certificate is
 * fetched with a bare handshake, and read. */
static ncs_status explain_unavailable(gateway *self, int64_t deadline) {
    failure first = failure_keep(NCS_UNREACHABLE);
    curl_easy_setopt(self->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(self->easy, CURLOPT_CERTINFO, 1L);
    curl_easy_setopt(self->easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    struct curl_certinfo *chain = NULL;
    if (!transfer(self, deadline)) curl_easy_getinfo(self->easy, CURLINFO_CERTINFO, &chain);
    bool lacks = false;
    for (const struct curl_slist *field = chain && chain->num_of_certs ? chain->certinfo[0] : NULL;
         field; field = field->next)
        lacks |= strncmp(field->data, "Cert:", 5) == 0 && lacks_client_auth(field->data);
    curl_easy_setopt(self->easy, CURLOPT_CONNECT_ONLY, 0L);
    curl_easy_setopt(self->easy, CURLOPT_CERTINFO, 0L);
    curl_easy_setopt(self->easy, CURLOPT_SSL_SESSIONID_CACHE, 1L);
    if (!lacks) return failure_restore(&first);
    return fail(NCS_DENIED,
                "its server certificate (--cert-file) lacks the extended key usage clientAuth, "
                "which its JSON gateway needs; issue one with both serverAuth and clientAuth (the "
                "gateway says: %s)",
                first.text);
}

/* A streaming call, such as a keep-alive, has its error one level down and names its code apart. */
static ncs_status explain_answer(const json_t *answer, long http_status) {
    const json_t *error = json_object_get(answer, "error");
    if (json_is_object(answer) && http_status == 200 && !error) return NCS_OK;
    if (json_is_object(error)) answer = error;
    const char *message = json_string_value(json_object_get(answer, "message"));
    if (!message && http_status == 404)
        return fail(NCS_DENIED, "it has no JSON gateway at /v3 (HTTP status 404); run etcd 3.4 or "
                                "later with --enable-grpc-gateway=true, or with "
                                "\"enable-grpc-gateway: true\" in its --config-file");
    if (!message)
        return fail(NCS_UNREACHABLE, "its answer, of HTTP status %ld, is not etcd's", http_status);
    error_set("%s", message);
    switch (gateway_read_integer(answer, "code") + gateway_read_integer(answer, "grpc_code")) {
    case RESOURCE_EXHAUSTED:
        if (strstr(message, "larger than max")) return NCS_INVALID;
        return strstr(message, "space exceeded") ? NCS_FULL : NCS_UNREACHABLE;
    case NOT_FOUND:
        return NCS_NOT_FOUND;
    case PERMISSION_DENIED:
    case UNAUTHENTICATED:
        return NCS_DENIED;
    case INVALID_ARGUMENT:
    case OUT_OF_RANGE:
        return NCS_INVALID;
    default:
        return NCS_UNREACHABLE;
    }
}

ncs_status gateway_post(gateway *self, const char *path, const void *body, size_t size,
                        int64_t deadline, json_t **answer) {
    const char *member = self->members[self->current];
    char url[MAX_URL + 64];
    snprintf(url, sizeof url, "%s/v3/%s", member, path);
    curl_easy_setopt(self->easy, CURLOPT_URL, url);
    curl_easy_setopt(self->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(self->easy, CURLOPT_POSTFIELDS, body);
    *self->trouble = '\0';
    CURLcode result = transfer(self, deadline);
    long http_status = 0;
    curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &http_status);
    *answer = result ? NULL
                     : json_loadb((const char *)self->received.data, self->received.size,
                                  JSON_DISABLE_EOF_CHECK, NULL);
    buffer_free(&self->received);
    ncs_status status = result ? explain_failure(self, member, result, deadline)
                               : explain_answer(*answer, http_status);
    if (!status) return NCS_OK;
    /* What etcd itself says, such as that it has no leader, has passed the gateway. */
    if (*answer && status == NCS_UNREACHABLE && strncasecmp(member, "https:", 6) == 0 &&
        !strstr(ncs_last_error(), "etcdserver:"))
        status = explain_unavailable(self, deadline);
    json_decref(*answer);
    *answer = NULL;
    if (atomic_load(&self->aborted)) return fail(NCS_INTERRUPTED, "the call to etcd was given up");
    if (status == NCS_UNREACHABLE || status == NCS_DENIED)
        self->current = (self->current + 1) % self->count;
    return fail(status, "etcd at %s: %s", member, ncs_last_error());
}

ncs_status gateway_call(gateway *self, const char *path, json_t *request, int64_t deadline,
                        json_t **answer) {
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    *answer = NULL;
    ncs_status status =
        text ? gateway_post(self, path, text, strlen(text), deadline, answer) : fail_memory();
    free(text);
    return status;
}

/* Direct calls */

const char *gateway_member(const gateway *self) {
    return self->members[self->current];
}

void gateway_pass_over(gateway *self) {
    self->current = (self->current + 1) % self->count;
}

void *gateway_copy_handle(const gateway *self) {
    return curl_easy_duphandle(self->easy);
}

ncs_status gateway_read_metric(gateway *self, const char *name, int64_t deadline, double *value) {
    char url[MAX_URL + 64], label[128];
    snprintf(url, sizeof url, "%s/metrics", self->members[self->current]);
    snprintf(label, sizeof label, "\n%s ", name);
    curl_easy_setopt(self->easy, CURLOPT_URL, url);
    curl_easy_setopt(self->easy, CURLOPT_HTTPGET, 1L);
    *self->trouble = '\0';
    CURLcode result = transfer(self, deadline);
    buffer_append(&self->received, "", 1);
    const char *line = self->received.failed ? NULL : strstr((char *)self->received.data, label);
    if (line && !result) *value = strtod(line + strlen(label), NULL);
    buffer_free(&self->received);
    return result ? explain_transfer(self, result) : NCS_OK;
}

size_t gateway_member_index(const gateway *self) {
    return self->current;
}

/* Values */

json_t *gateway_bytes(const void *bytes, size_t size) {
    buffer text = {0};
    base64_put(&text, bytes, size);
    json_t *value =
        text.failed ? NULL : json_stringn_nocheck(size ? (const char *)text.data : "", text.size);
    buffer_free(&text);
    return value;
}

json_t *gateway_prefix_end(const char *prefix) {
    char *end = strdup(prefix);
    if (!end) return NULL;
    end[strlen(end) - 1]++;
    json_t *value = gateway_bytes(end, strlen(end));
    free(end);
    return value;
}

bool gateway_read_bytes(const json_t *object, const char *key, buffer *out) {
    const json_t *value = json_object_get(object, key);
    return !value ||
           (base64_parse(out, json_string_value(value), json_string_length(value)) && !out->failed);
}

int64_t gateway_read_integer(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}
