/* Starting, watching and ending etcd's nodes. */
#include "tests/system/etcd_nodes.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/unit/unit.h"

#define PATIENCE (60 * SECOND)

/* A socket that is bound but does not listen keeps the port from all but etcd. */
static int reserve(char url[32], const char *scheme) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int port = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(port >= 0 && !setsockopt(port, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
                !bind(port, (struct sockaddr *)&address, size) &&
                !getsockname(port, (struct sockaddr *)&address, &size));
    snprintf(url, 32, "%s://127.0.0.1:%d", scheme, ntohs(address.sin_port));
    return port;
}

void etcd_nodes_revive(etcd_nodes *self, size_t index) {
    etcd_node *node = &self->nodes[index];
    const char *build = getenv("NCS_BUILD"), *chosen = getenv("NCS_ETCD");
    char program[PATH_MAX], name[24], data[300], log[320], cluster[200] = "";
    snprintf(program, sizeof program, "%s/tests/system/etcd", build ? build : "build");
    if (chosen) snprintf(program, sizeof program, "%s", chosen);
    if (access(program, X_OK) != 0) fail_msg("there is no %s; see mk/dependencies.mk", program);
    snprintf(name, sizeof name, "%zu", index);
    snprintf(data, sizeof data, "%s/%s", self->folder, name);
    snprintf(log, sizeof log, "%s.log", data);
    for (size_t i = 0, at = 0; i < self->count; i++)
        at += (size_t)snprintf(cluster + at, sizeof cluster - at, "%s%zu=%s", i ? "," : "", i,
                               self->nodes[i].peer_url);
    const char *const settings[][2] = {{"--name", name},
                                       {"--data-dir", data},
                                       {"--listen-client-urls", node->url},
                                       {"--advertise-client-urls", node->url},
                                       {"--listen-peer-urls", node->peer_url},
                                       {"--initial-advertise-peer-urls", node->peer_url},
                                       {"--listen-metrics-urls", node->metrics_url},
                                       {"--initial-cluster", cluster}};
    const char *command[64] = {program};
    size_t count = 1;
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        command[count++] = settings[i][0];
        command[count++] = settings[i][1];
    }
    for (size_t i = 0; self->flags && self->flags[i] && count < 63; i++)
        command[count++] = self->flags[i];

    pid_t parent = getpid();
    node->pid = fork();
    assert_true(node->pid >= 0);
    if (node->pid > 0) return;
    int output = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    /* etcd would take settings from the caller's environment, and 3.4 needs this one on ARM. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && output >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execve(program, (char *const *)command, (char *[]){"ETCD_UNSUPPORTED_ARCH=arm64", NULL});
    _exit(127);
}

void etcd_nodes_kill(etcd_nodes *self, size_t index) {
    pid_t pid = self->nodes[index].pid;
    if (pid <= 0) return;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    self->nodes[index].pid = 0;
}

/* The number after `label` on one of the node's pages, or -1. */
static double read_page(const etcd_node *node, const char *path, const char *label) {
    char url[64], *page = NULL;
    size_t size = 0;
    snprintf(url, sizeof url, "%s/%s", node->metrics_url, path);
    FILE *out = open_memstream(&page, &size);
    CURL *easy = curl_easy_init();
    assert_true(out && easy);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, 10L);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, out);
    curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    if (out) fclose(out);
    const char *found = page ? strstr(page, label) : NULL;
    double number = found ? strtod(found + strlen(label), NULL) : -1;
    free(page);
    return number;
}

double etcd_nodes_metric(const etcd_nodes *self, size_t index, const char *name) {
    char label[128];
    snprintf(label, sizeof label, "\n%s ", name);
    return read_page(&self->nodes[index], "metrics", label);
}

static void wait_on(const etcd_nodes *self, int64_t deadline, const char *what) {
    if (clock_steady() > deadline)
        fail_msg("etcd has no %s; its logs are in %s", what, self->folder);
    poll(NULL, 0, 20);
}

void etcd_nodes_await(const etcd_nodes *self) {
    int64_t deadline = clock_steady() + PATIENCE;
    for (size_t i = 0; i < self->count; i++)
        while (self->nodes[i].pid && read_page(&self->nodes[i], "health", "\"true\"") < 0)
            wait_on(self, deadline, "quorum");
}

size_t etcd_nodes_leader(const etcd_nodes *self) {
    for (int64_t deadline = clock_steady() + PATIENCE;; wait_on(self, deadline, "leader"))
        for (size_t i = 0; i < self->count; i++)
            if (self->nodes[i].pid && etcd_nodes_metric(self, i, "etcd_server_is_leader") > 0)
                return i;
}

etcd_nodes *etcd_nodes_start(size_t count, const char *const *flags) {
    etcd_nodes *self = calloc(1, sizeof *self);
    if (!self || count > ETCD_MAX_NODES) abort();
    *self = (etcd_nodes){.count = count, .flags = flags};
    const char *parent = getenv("TMPDIR"), *scheme = "http";
    snprintf(self->folder, sizeof self->folder, "%s/ncs-etcd-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(self->folder));
    for (size_t i = 0; flags && flags[i]; i++)
        if (strstr(flags[i], "--cert-file") == flags[i]) scheme = "https";
    for (size_t i = 0, at = 0; i < count; i++) {
        etcd_node *node = &self->nodes[i];
        node->ports[0] = reserve(node->url, scheme);
        node->ports[1] = reserve(node->peer_url, "http");
        node->ports[2] = reserve(node->metrics_url, "http");
        at += (size_t)snprintf(self->urls + at, sizeof self->urls - at, "%s%s", i ? "," : "",
                               node->url);
    }
    for (size_t i = 0; i < count; i++) etcd_nodes_revive(self, i);
    etcd_nodes_await(self);
    return self;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool etcd_nodes_end(void *nodes) {
    etcd_nodes *self = nodes;
    for (size_t i = 0; i < self->count; i++) {
        etcd_nodes_kill(self, i);
        for (size_t port = 0; port < 3; port++) close(self->nodes[i].ports[port]);
    }
    bool removed = nftw(self->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0;
    free(self);
    return removed;
}
