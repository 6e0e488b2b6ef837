/* nginx in front of `ncs browse`, with TLS and the configuration that the manual gives. */
#ifndef TESTS_SYSTEM_NGINX_H
#define TESTS_SYSTEM_NGINX_H

#include "tests/system/harness.h"

#define NGINX_USER "operator"
#define NGINX_PASSWORD "secret"
#define NGINX_LOGIN NGINX_USER ":" NGINX_PASSWORD

/* Takes the URL of an `ncs browse`, and gives its URL behind nginx. Both end with a slash. */
const char *site_start_nginx(site *s, const char *server);

#endif
