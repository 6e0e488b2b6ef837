/* A site is one test's world: a temporary folder, daemons on loopback ports of its own, and the
 * processes, clients and memory that the test makes. All of it lasts until the test is over,
 * whether that passes or fails.
 *
 * While a site exists, NCS_NAMING is its naming endpoint and the home and state folders lie inside
 * it, so that no default can reach a real installation. */
#ifndef TESTS_SYSTEM_SITE_H
#define TESTS_SYSTEM_SITE_H

#include "tests/system/check.h"

typedef struct process process;
typedef struct site_item site_item;

typedef struct site {
    const char *folder;
    const char *cdb;             /* the configuration tree, empty at first */
    const char *data;            /* the services' state folder */
    const char *naming_endpoint; /* reserved from the start, so it is known before naming runs */
    const char *service_endpoint;
    process *naming; /* these three are of the daemons started last */
    process *service;
    bool local; /* it has no daemons, and its endpoint is "local:" with its tree */

    /* The harness's own. */
    const char *const *service_flags;
    ncs_client *observer;
    site_item *items;
    void (*test)(struct site *);
    bool passed;
} site;

/* A list of arguments: ARGS("--grace", "1s") */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An entry for the list of tests. `function` is a void function(site *). */
#define SITE_TEST(function)                                                                        \
    ((struct CMUnitTest){#function, site_run_test, site_setup, site_teardown,                      \
                         &(site){.test = (function)}})

/* The same on a local site, and two entries for a behaviour that both kinds of site must show. */
#define LOCAL_TEST(function)                                                                       \
    ((struct CMUnitTest){#function "_locally", site_run_test, site_setup, site_teardown,           \
                         &(site){.test = (function), .local = true}})
#define EVERY_SITE_TEST(function) SITE_TEST(function), LOCAL_TEST(function)

#define RUN_TESTS(tests) (select_tests(), cmocka_run_group_tests(tests, NULL, NULL) != 0)

/* Naming and a service, with no extra flags. On a local site, a client that keeps its channels. */
void site_start(site *s);

/* Each returns once the daemon is ready. `flags` may be NULL. Naming always has the same port, and
 * a service always a new one. At the end, a daemon that the test has not itself waited for must
 * still be running, and must exit with 0 on SIGTERM. */
process *site_start_naming(site *s, const char *const *flags);
process *site_start_service(site *s, const char *const *flags);

/* One more naming daemon, which does not become the site's. `cdb` is its tree. */
process *site_start_naming_at(site *s, const char *endpoint, const char *cdb,
                              const char *const *flags);

/* Makes the site's naming endpoint, and NCS_NAMING, a list of these two. */
void site_list_naming(site *s, const char *first, const char *second);

/* Starts a service and does not wait for it, nor make it the site's. */
process *site_launch_service(site *s, const char *endpoint, const char *const *flags);

/* Each kills the daemon with SIGKILL if it still runs, and starts it again. The service keeps its
 * flags. */
void site_restart_naming(site *s);
void site_restart_service(site *s);

/* The clients and programs that start from now on use the service's endpoints, as they would on
 * another host. */
void site_use_tcp(site *s);

/* What reports call the transport of such clients, if they have no keys. */
const char *site_transport(site *s);

/* A loopback endpoint that refuses connections until the test has something listen on it. */
const char *site_reserve_endpoint(site *s);

/* Writes a file, named from the site's folder, with any missing folders. Returns its full path. */
const char *site_write(site *s, const char *name, const char *text);
const char *site_write_bytes(site *s, const char *name, const void *bytes, size_t size);

/* Writes cdb/channels/<channel>.yaml. */
void site_configure(site *s, const char *channel, const char *yaml);

/* An open client. With NULL options it checks for restarts every 100 ms, and logs to the failure
 * report. A test that closes its client itself uses the slot, which starts as NULL. */
ncs_client *site_client(site *s, const ncs_client_options *options);
ncs_client **site_client_slot(site *s);

/* Zeroed memory, and formatted text. */
void *site_alloc(site *s, size_t size);
char *site_format(site *s, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The steps of the teardown, in order. Within one, the newest item comes first. */
typedef enum site_stage {
    STAGE_UNBLOCK,
    STAGE_THREADS,
    STAGE_CLIENTS,
    STAGE_PROCESSES,
    STAGE_REPORT, /* only after a failure */
    STAGE_MEMORY,
} site_stage;

/* Has the teardown call `action`, which must not assert. Returning false fails the test. */
void site_defer(site *s, site_stage stage, bool (*action)(void *), void *object);

/* The workings of the macros above. */
void select_tests(void);
int site_setup(void **state);
void site_run_test(void **state);
int site_teardown(void **state);

#endif
