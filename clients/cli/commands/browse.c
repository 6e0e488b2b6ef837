/* ncs browse: the web page, the JSON API and the metrics. */
#include <stdio.h>

#include "base/notify.h"
#include "clients/browser/browser.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/support/stop.h"

int command_browse(int argc, char **argv) {
    browser_options options = {.connect = command_connect_now};
    const flag flags[] = {
        {"listen", FLAG_STRING, &options.listen, "HOST:PORT", "where to serve; port 0 picks one",
         "NCS_BROWSER_LISTEN", .fallback = BROWSER_DEFAULT_ADDRESS},
        {"allow-host", FLAG_LIST, &options.hosts, "NAME",
         .help = "also answer to this host name, such as a reverse proxy's"},
        ALLOWED_USERS_FLAGS(&options.allowed),
        {"insecure", FLAG_BOOL, &options.insecure,
         .help = "let anyone in, even beyond loopback, though there is no login"},
        NAMING_FLAG(&options.naming),
        {0},
    };
    const usage syntax = {
        "ncs browse",
        .about =
            "Serves a read-only web page of the site's channels, clients and live events, with\n"
            "a JSON API, /healthz and /metrics. It keeps serving while the daemons are down.",
        .example = "ncs browse\n"
                   "ncs browse --listen 127.0.0.1:8080 --allow-host ncs.example.org",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;

    if (allowed_users_check_names(&options.allowed)) command_say("%s", ncs_last_error());
    browser *server = NULL;
    ncs_status status = stop_on_signals(NULL);
    if (!status) status = browser_open(&options, &server);
    if (!status) {
        fprintf(stderr, "listening on %s\nready\n", browser_url(server));
        notify_ready();
        status = stop_wait(-1, 0, NEVER);
    }
    exit_status = command_result(status == NCS_INTERRUPTED ? NCS_OK : status);
    browser_close(&server);
    return exit_status;
}
