/* Runs nginx with the manual's `location`, in which only a port and a file's path are changed. */
#include "tests/system/nginx.h"

#include <unistd.h>

#include "tests/system/cli.h"
#include "tests/system/tcp.h"
#include "tests/system/text_file.h"

#define CONFIGURATION                                                                              \
    "daemon off; master_process off; pid nginx.pid; events {}\n"                                   \
    "http {\n"                                                                                     \
    "access_log off; client_body_temp_path tmp; proxy_temp_path tmp;\n"                            \
    "fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;\n"                            \
    "server {\n"                                                                                   \
    "listen %s ssl; ssl_certificate nginx.pem; ssl_certificate_key nginx.key;\n"                   \
    "%s}}\n"

static const char *replaced(site *s, const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    if (!at) FAIL("the manual's nginx configuration has no \"%s\"", old);
    return site_format(s, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

static bool listens(const char *endpoint) {
    int descriptor = tcp_connect(endpoint);
    return descriptor >= 0 && close(descriptor) == 0;
}

const char *site_start_nginx(site *s, const char *server) {
    outcome made = process_run(s, NULL,
                               ARGS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=127.0.0.1",
                                    "-keyout", site_format(s, "%s/nginx.key", s->folder), "-out",
                                    site_format(s, "%s/nginx.pem", s->folder)));
    if (made.status) FAIL("openssl: %s", made.err);

    const char *location = text_file_block(s, "docs/operating/monitoring.md", "nginx");
    location = replaced(s, location, "http://127.0.0.1:7380/", server);
    location = replaced(s, location, "/etc/nginx/ncs.htpasswd",
                        site_write(s, "htpasswd", NGINX_USER ":{PLAIN}" NGINX_PASSWORD "\n"));
    const char *endpoint = site_reserve_endpoint(s), *address = strrchr(endpoint, '/') + 1;
    const char *file =
        site_write(s, "nginx.conf", site_format(s, CONFIGURATION, address, location));
    process *nginx = process_start(s, ARGS(built_program(s, "../tests/system/nginx"), "-e",
                                           "stderr", "-p", s->folder, "-c", file));
    WAIT_UNTIL(listens(endpoint) || !process_running(nginx));
    if (!process_running(nginx)) FAIL("nginx: %s", process_err(nginx));
    const char *path = strchr(location, '/');
    return site_format(s, "https://%s%.*s", address, (int)strcspn(path, " "), path);
}
