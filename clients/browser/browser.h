/* The event browser: a read-only web server for a site's figures and events. */
#ifndef BROWSER_BROWSER_H
#define BROWSER_BROWSER_H

#include "base/allowed_users.h"
#include "clients/monitor/monitor.h"

#define BROWSER_DEFAULT_ADDRESS "127.0.0.1:7380"

typedef struct browser browser;

/* Borrowed until the browser is closed. */
typedef struct browser_options {
    const char *listen; /* HOST:PORT */
    bool insecure;      /* lets anyone in, and allows an address beyond loopback */
    allowed_users allowed;
    flag_list hosts; /* further names that a request's Host may have */
    const char *naming;
    monitor_connect_fn *connect;
} browser_options;

/* Serves on threads of its own. NCS_INVALID for a bad or refused option, and NCS_SYSTEM if the
 * address cannot be had. */
ncs_status browser_open(const browser_options *options, browser **opened);

/* Such as "http://127.0.0.1:7380/", with the port that it really has. */
const char *browser_url(const browser *self);

/* Ends every stream and connection, and sets *self to NULL, which it may already be. */
void browser_close(browser **self);

#endif
