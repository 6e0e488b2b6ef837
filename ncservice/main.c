/* ncservice, the broker daemon: parses and checks its command line, and runs service.h. */
#include <stdio.h>

#include "base/clock.h"
#include "base/flags.h"
#include "base/macros.h"
#include "base/name.h"
#include "ncservice/etcd/revoker.h"
#include "ncservice/flags.h"
#include "ncservice/load.h"
#include "ncservice/service.h"

enum { ETCD_FLAGS = 7, MAX_PREFIX = 200 };

static ncs_status check_options(const engine_options *options) {
    ncs_status status = name_check_word("service name", options->name);
    if (status) return status;
    /* The name is also that of its folder. */
    if (*options->name == '.') return fail(NCS_INVALID, "a service name may not start with a dot");
    if (options->memory < 64 * KIB) return fail(NCS_INVALID, "--memory must be at least 64K");
    if (options->client_timeout < 100 * MILLISECOND)
        return fail(NCS_INVALID, "--client-timeout must be at least 100ms");
    return NCS_OK;
}

static ncs_status complete_etcd_options(service_options *options, const bool *given,
                                        const char *prefix, char *root) {
    if (!options->etcd.urls) {
        options->engine.etcd_budget = 0;
        return memchr(given, true, ETCD_FLAGS)
                   ? fail(NCS_INVALID, "the flags that begin with --etcd- need --etcd")
                   : NCS_OK;
    }
    /* etcd counts leases in seconds, and grants none shorter. */
    if (options->lease < 2 * SECOND || options->lease > 3600 * SECOND || options->lease % SECOND)
        return fail(NCS_INVALID, "--etcd-lease must be whole seconds, from 2s to 1h");
    size_t length = strlen(prefix);
    if (length > MAX_PREFIX)
        return fail(NCS_INVALID, "--etcd-prefix may have %d bytes at most", MAX_PREFIX);
    while (length && prefix[length - 1] == '/') length--;
    sprintf(root, "%.*s/%s/", (int)length, prefix, options->engine.name);
    options->etcd.root = root;
    return NCS_OK;
}

int main(int argc, char **argv) {
    revoker_run_if_asked(argc, argv);
    service_options options = {0};
    process_options common = {0};
    const char *prefix = NULL, *load = NULL;
    bool given[ETCD_FLAGS] = {false};
    char root[MAX_PREFIX + NAME_MAX_WORD + 3];
    const flag flags[] = {
        {"listen", FLAG_STRING, &options.listen, "EP,...",
         "where to listen; a port of * takes a free one", .fallback = "tcp://127.0.0.1:*"},
        {"naming", FLAG_STRING, &options.naming, "EP,...", "the naming daemons", "NCS_NAMING",
         .fallback = DEFAULT_NAMING},
        {"server-key", FLAG_STRING, &options.server_key, "FILE", "the naming daemon's public key",
         .variable = "NCS_SERVER_KEY"},
        PROCESS_FLAGS(&common),
        SERVICE_FLAGS(&options.engine, &options.advertise, &options.data),
        {"etcd", FLAG_STRING, &options.etcd.urls, "URL,...",
         .help = "up to 16 members of etcd, for fail-over among the instances of this --name"},
        {"etcd-lease", FLAG_DURATION, &options.lease,
         .help = "how long it stays active without reaching etcd: whole seconds, 2s to 1h",
         .fallback = "5s", .given = &given[0]},
        {"etcd-budget", FLAG_SIZE, &options.engine.etcd_budget,
         .help = "the most that persistent channels keep in etcd", .fallback = "1G",
         .positive = true, .given = &given[1]},
        {"etcd-prefix", FLAG_STRING, &prefix, "TEXT",
         "what its keys in etcd begin with, before the name", .fallback = "/ncservice",
         .given = &given[2]},
        {"etcd-ca", FLAG_STRING, &options.etcd.ca, "FILE",
         "the authority that signed etcd's certificates; by default the system's",
         .given = &given[3]},
        {"etcd-cert", FLAG_STRING, &options.etcd.cert, "FILE", "its own certificate, for etcd",
         .given = &given[4]},
        {"etcd-key", FLAG_STRING, &options.etcd.key, "FILE", "that certificate's private key",
         .given = &given[5]},
        {"etcd-load", FLAG_STRING, &load, "DIR",
         .help = "load a backup, or a stopped service's --data, into etcd and exit"},
        {"etcd-compact-shared", FLAG_BOOL, &options.etcd.compacts_shared,
         .help = "compact etcd's history even if other programs keep keys there",
         .given = &given[6]},
        {0},
    };
    const usage syntax = {
        "ncservice",
        .about = "Hosts channels, and registers them with the naming daemon.",
        .example = "ncservice --cdb cdb --memory 1G",
        .flags = flags,
    };
    int exit_status = 0;
    if (!flags_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;
    if (check_options(&options.engine) || complete_etcd_options(&options, given, prefix, root))
        return flags_complain(syntax.program);
    if (load && !options.etcd.urls) {
        error_set("--etcd-load needs --etcd; without etcd, start from the folder with --data");
        return flags_complain(syntax.program);
    }
    process self;
    ncs_status status = process_start(&self, syntax.program, &common);
    if (!status)
        status = load ? load_into_etcd(&self, &options, load) : service_run(&self, &options);
    return process_finish(&self, status);
}
