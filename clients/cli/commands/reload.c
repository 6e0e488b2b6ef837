/* ncs reload: asks the daemons to reload their configuration, and prints what each did. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "clients/c/backup.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "clients/monitor/figures.h"
#include "transport/key_file.h"
#include "transport/network.h"

typedef struct target {
    const char *service;  /* NULL for naming, and for a daemon known only by its endpoint */
    const char *endpoint; /* NULL for a service that is not running */
    const char *key;
    const Ncs__Registration *listed; /* of a running service */
    transport_pipe *pipe;            /* while its answer is awaited */
    json_t *answer;
    failure trouble; /* why there is none */
} target;

typedef struct request {
    const char *naming, *at;
    int64_t wait;
    bool json;
    key_pair key;
    key_text server_key;
} request;

/* Asking */

static ncs_status ask(target *one, transport *chain, const key_pair *key) {
    if (!one->endpoint) return fail(NCS_UNREACHABLE, "it is not running");
    destination to = {.endpoint = one->endpoint,
                      .service = one->service ? one->service : "",
                      .server_key = one->key,
                      .own = key};
    if (one->listed) {
        to.others = one->listed->other_endpoints;
        to.other_count = one->listed->n_other_endpoints;
        to.instance = one->listed->instance;
    }
    Ncs__Hello hello = NCS__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.service = WIRE_TEXT(to.service);
    hello.reload = true;
    Ncs__Request first = NCS__REQUEST__INIT, second = request_empty(NCS__REQUEST__BODY_RELOAD);
    first.id = 1;
    second.id = 2;
    SET_REQUEST(first, hello, HELLO, &hello);
    ncs_status status = transport_connect(chain, &to, &one->pipe);
    if (!status) status = pipe_send_request(one->pipe, &first);
    return status ? status : pipe_send_request(one->pipe, &second);
}

static ncs_status take_answer(target *one, const blob *frame) {
    Ncs__Response *response = frame_to_response(frame);
    ncs_status status = response ? response_status(response) : NCS_OK;
    Ncs__Response__BodyCase body = response ? response->body_case : NCS__RESPONSE__BODY__NOT_SET;
    if (body == NCS__RESPONSE__BODY_REPORT)
        one->answer = json_loads(response->report->json, 0, NULL);
    if (response) ncs__response__free_unpacked(response, NULL);
    if (status == NCS_UNSUPPORTED)
        return fail(status, "it is too old for this command; send it SIGHUP");
    if (status || one->answer || body == NCS__RESPONSE__BODY_WELCOME) return status;
    return fail(NCS_PROTOCOL, "it sent a malformed answer");
}

static ncs_status receive(target *one) {
    for (;;) {
        blob *head = NULL, *tail = NULL;
        ncs_status status = pipe_receive(one->pipe, &head, &tail);
        if (status) return status;
        if (!head) return one->pipe->loss_fd < 0 ? NCS_OK : pipe_check_loss(one->pipe);
        if (!frame_is(head, FRAME_PROBE)) status = take_answer(one, head);
        blob_release(head);
        blob_release(tail);
        if (status || one->answer) return status;
    }
}

static void settle(target *one, ncs_status status) {
    if (status) one->trouble = failure_keep(status);
    if (status || one->answer) pipe_close(&one->pipe);
}

/* All are asked at once, so that a frozen daemon puts off no other's reload. */
static ncs_status ask_all(const request *asked, target *all, size_t count) {
    transport *chain = NULL;
    struct pollfd *fds = calloc(2 * count, sizeof *fds);
    ncs_status status = fds ? network_open(&chain) : fail_memory();
    for (size_t i = 0; !status && i < count; i++) settle(&all[i], ask(&all[i], chain, &asked->key));
    int64_t deadline = clock_after(clock_steady(), asked->wait);
    while (!status) {
        nfds_t used = 0;
        int timeout = clock_poll_timeout(deadline, clock_steady());
        for (target *each = all; each < all + count; each++) {
            if (each->pipe) settle(each, receive(each));
            if (each->pipe && !timeout)
                settle(each, fail(NCS_TIMEOUT, "no answer within %s: %s",
                                  format_duration(asked->wait).text,
                                  each->pipe->delay ? each->pipe->delay : "it may yet reload"));
            if (!each->pipe) continue;
            fds[used++] = (struct pollfd){.fd = each->pipe->input_fd, .events = POLLIN};
            fds[used++] = (struct pollfd){.fd = each->pipe->loss_fd, .events = POLLIN};
        }
        if (!used) break;
        poll(fds, used, timeout);
    }
    transport_close(&chain);
    free(fds);
    return status;
}

/* Printing */

static json_t *escaped(const char *text) {
    char inert[2 * ERROR_SIZE];
    if (text) text_escape(inert, sizeof inert, text);
    return text ? json_string(inert) : json_null();
}

static json_t *result_of(const target *one) {
    json_t *result = json_pack("{so so sb so s[] s[]}", "service", escaped(one->service),
                               "endpoint", escaped(one->endpoint), "reloaded",
                               json_is_null(json_object_get(one->answer, "error")), "error",
                               escaped(one->trouble.text), "changes", "problems");
    json_object_update_existing(result, one->answer);
    return result;
}

static void print_line(const char *daemon, const char *text) {
    char line[4 * ERROR_SIZE], inert[4 * ERROR_SIZE];
    snprintf(line, sizeof line, "%s: %s", daemon, text);
    text_escape(inert, sizeof inert, line);
    puts(inert);
}

static ncs_status print_result(const request *asked, const target *one) {
    json_t *result = result_of(one), *each = NULL;
    if (!result) return fail_memory();
    const char *service = figure_text(result, "service");
    const char *kind = *service ? "service " : asked->at && !one->answer ? "the daemon" : "naming";
    char daemon[ERROR_SIZE];
    snprintf(daemon, sizeof daemon, "%s%s%s%s", kind, service, one->endpoint ? " at " : "",
             figure_text(result, "endpoint"));
    bool reloaded = figure_flag(result, "reloaded");
    size_t i = 0;
    ncs_status status = asked->json ? report_json(result) : NCS_OK;
    if (!asked->json) {
        if (reloaded)
            print_line(daemon,
                       figure_length(result, "changes") ? "reloaded" : "reloaded, with no change");
        json_array_foreach (json_object_get(result, "changes"), i, each)
            if (json_is_string(each)) print_line(daemon, json_string_value(each));
    }
    fflush(stdout);
    json_array_foreach (json_object_get(result, "problems"), i, each)
        if (json_is_string(each)) command_say("%s: %s", daemon, json_string_value(each));
    if (!status && !reloaded)
        status = fail(NCS_CONFLICT, "%s %s: %s", daemon,
                      one->answer ? "refused the reload" : "was not reloaded",
                      figure_text(result, "error"));
    json_decref(result);
    return status;
}

/* The command */

static int reload_all(const request *asked, const endpoint_list *daemons,
                      const Ncs__Registrations *known) {
    target *all = calloc(daemons->count + known->n_services + known->n_absent, sizeof *all);
    if (!all) return command_result(fail_memory());
    size_t count = 0;
    for (size_t i = 0; i < daemons->count; i++)
        all[count++] = (target){.endpoint = daemons->items[i].text, .key = asked->server_key.text};
    for (size_t i = 0; i < known->n_services; i++) {
        const Ncs__Registration *each = known->services[i];
        all[count++] = (target){
            .service = each->service, .endpoint = each->endpoint, .key = each->key, .listed = each};
    }
    for (size_t i = 0; i < known->n_absent; i++) all[count++].service = known->absent[i];
    ncs_status status = ask_all(asked, all, count);
    int exit_status = command_result(status);
    for (size_t i = 0; !status && i < count; i++) {
        if (command_result(print_result(asked, &all[i]))) exit_status = EXIT_FAILURE;
        json_decref(all[i].answer);
    }
    free(all);
    return exit_status;
}

/* This comes before any reload, which might take away the key that asks. */
static ncs_status list_services(const char *naming, Ncs__Response **listed) {
    ncs_client *client = NULL;
    ncs_status status = command_connect(naming, 0, &client);
    if (!status) status = backup_list_services(client, listed);
    if (status) command_say("no service was reloaded, as none can be found: %s", ncs_last_error());
    ncs_client_close(&client);
    return status;
}

int command_reload(int argc, char **argv) {
    request asked = {0};
    const flag flags[] = {
        {"at", FLAG_STRING, &asked.at, "EP,...",
         .help = "ask only the daemons at these endpoints, such as standbys"},
        {"wait", FLAG_DURATION, &asked.wait, .help = "how long the daemons may take to answer",
         .fallback = "10s", .positive = true},
        JSON_FLAG(&asked.json),
        NAMING_FLAG(&asked.naming),
        {0},
    };
    const usage syntax = {
        "ncs reload",
        .about = "Asks every naming daemon and service to load its configuration tree again, and\n"
                 "prints what changed. It fails if any refuses or cannot be reached.",
        .example = "ncs reload",
        .flags = flags,
    };
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, NULL, &exit_status)) return exit_status;

    endpoint_list daemons;
    ncs_status status = endpoint_list_read(asked.at ? asked.at : asked.naming, false, &daemons);
    if (!status)
        status = key_files_read(command_key, command_server_key, &asked.key, &asked.server_key);
    if (status) return command_result(status);
    Ncs__Response *listed = NULL;
    const Ncs__Registrations none = NCS__REGISTRATIONS__INIT;
    if (!asked.at) status = list_services(asked.naming, &listed);
    exit_status = reload_all(&asked, &daemons, listed ? listed->registrations : &none);
    if (listed) ncs__response__free_unpacked(listed, NULL);
    return status ? EXIT_FAILURE : exit_status;
}
