/* ncs backup: copies the stores of running services into a folder. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "clients/c/backup.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/output/report.h"
#include "clients/cli/support/backup_folder.h"
#include "clients/cli/support/stop.h"

#define PROGRESS_INTERVAL (100 * MILLISECOND)

/* The backup of one service. */
typedef struct copy {
    const Ncs__Registration *service;
    backup_folder to;
    uint64_t done, size;
    int64_t shown_at; /* 0 while there is no line of progress */
} copy;

static void show_progress(copy *self) {
    int64_t now = clock_steady();
    if (!isatty(STDERR_FILENO) || (self->shown_at && now - self->shown_at < PROGRESS_INTERVAL))
        return;
    self->shown_at = now;
    fprintf(stderr, "\r%s: %s of %s (%" PRIu64 "%%)\033[K", self->service->service,
            format_size(self->done).text, format_size(self->size).text,
            100 * self->done / self->size);
}

static ncs_status copy_piece(copy *self, ncs_client *client) {
    Ncs__Response *answer = NULL;
    ncs_status status = stop_requested() ? NCS_INTERRUPTED
                                         : backup_read(client, self->service, self->done, &answer);
    if (status) return status == NCS_INTERRUPTED ? fail(status, "it was interrupted") : status;
    const Ncs__BackupPiece *piece = answer->backup_piece;
    if (!self->done) self->size = piece->size;
    if (!piece->data.len || piece->data.len > self->size - self->done)
        status = fail(NCS_PROTOCOL, "it sent a malformed answer");
    if (!status) status = backup_folder_append(&self->to, piece->data.data, piece->data.len);
    self->done += piece->data.len;
    if (!status) show_progress(self);
    ncs__response__free_unpacked(answer, NULL);
    return status;
}

static ncs_status print_result(const copy *self, bool json) {
    const char *name = self->service->service;
    if (!json) {
        printf("backed up service %s to %s (%s)\n", name, self->to.path,
               format_size(self->size).text);
        return NCS_OK;
    }
    json_t *report = json_pack("{ss sI}", "service", name, "bytes", (json_int_t)self->size);
    ncs_status status = report ? report_json(report) : fail_memory();
    json_decref(report);
    return status;
}

static ncs_status copy_service(copy *self, ncs_client *client, bool json) {
    ncs_status status = copy_piece(self, client);
    while (!status && self->done < self->size) status = copy_piece(self, client);
    if (!status) status = backup_folder_finish(&self->to);
    if (self->shown_at) fputs("\r\033[K", stderr);
    backup_folder_close(&self->to, status == NCS_DENIED || status == NCS_UNSUPPORTED);
    if (!status) return print_result(self, json);
    return fail(status, "service \"%s\" was not backed up: %s", self->service->service,
                ncs_last_error());
}

/* Every folder is marked as unfinished first, so that an interruption between two services shows.
 */
static int copy_services(ncs_client *client, const Ncs__Registrations *all, const char *only,
                         const char *root, bool json) {
    copy *copies = calloc(all->n_services + 1, sizeof *copies);
    if (!copies) return command_result(fail_memory());
    size_t count = 0;
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i < all->n_services; i++) {
        if (only && strcmp(only, all->services[i]->service) != 0) continue;
        copies[count].service = all->services[i];
        status = backup_folder_open(&copies[count++].to, root, all->services[i]->service);
    }
    if (!count && only) status = fail(NCS_NOT_FOUND, "service \"%s\" is not running", only);
    if (!count && !only) status = fail(NCS_NOT_FOUND, "no service is running");
    int exit_status = command_result(status);
    for (copy *each = copies; each < copies + count; each++) {
        if (status)
            backup_folder_close(&each->to, true);
        else if (command_result(copy_service(each, client, json)))
            exit_status = EXIT_FAILURE;
    }
    for (size_t i = 0; !only && i < all->n_absent; i++)
        exit_status = command_result(fail(NCS_UNREACHABLE,
                                          "service \"%s\" was not backed up: it is not running",
                                          all->absent[i]));
    free(copies);
    return exit_status;
}

int command_backup(int argc, char **argv) {
    const char *naming = NULL, *only = NULL;
    bool json = false;
    const flag flags[] = {
        {"service", FLAG_STRING, &only, "NAME", .help = "only this service"},
        JSON_FLAG(&json),
        NAMING_FLAG(&naming),
        {0},
    };
    const usage syntax = {
        "ncs backup",
        .operands = "DIR",
        .about = "Copies each running service's store, as it is at one moment, into a folder of\n"
                 "the service's name under DIR. \"ncservice --data DIR\" starts from the copy.",
        .example = "ncs backup /srv/backups/monday",
        .flags = flags,
    };
    operands rest;
    int exit_status = 0;
    if (!command_parse(&syntax, argc, argv, &rest, &exit_status)) return exit_status;

    const char *root = rest.items[0];
    ncs_client *client = NULL;
    Ncs__Response *listed = NULL;
    ncs_status status = *root ? NCS_OK : fail(NCS_INVALID, "the folder's name is empty");
    if (!status) status = command_connect(naming, 0, &client);
    if (!status) status = stop_on_signals(client);
    if (!status) status = backup_list_services(client, &listed);
    exit_status = status ? command_result(status)
                         : copy_services(client, listed->registrations, only, root, json);
    if (listed) ncs__response__free_unpacked(listed, NULL);
    stop_close_client(&client);
    return exit_status;
}
