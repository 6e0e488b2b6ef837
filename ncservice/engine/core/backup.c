/* Turning a client's requests for a backup into storage jobs, and the jobs into answers. */
#include "ncservice/engine/core/backup.h"

#include "base/units.h"

/* A pattern, which only a grant of as wide a pattern covers. */
#define EVERY_CHANNEL "*"

/* How often it looks whether the client is still connected. */
#define CHECK_INTERVAL (200 * MILLISECOND)

static void submit(backup *self, snapshot_step step, uint64_t offset) {
    storage *durable = self->service->host.durable;
    self->read.job = (storage_job){.snapshot = {.step = step, .offset = offset}};
    self->reading = true;
    self->has_snapshot = step != SNAPSHOT_END;
    durable->submit(durable, &self->read.job);
}

static void end(backup *self) {
    self->client = 0;
    self->is_preparing = false;
    timer_cancel(&self->service->timers, &self->check);
    if (self->has_snapshot && !self->reading && !self->service->stopping)
        submit(self, SNAPSHOT_END, 0);
}

static void give_up(backup *self, const char *cause) {
    log_write(self->service->host.log, NCS_LOG_WARNING, "gave up a backup: %s", cause);
    end(self);
}

/* A snapshot costs disk space for as long as it lasts, so nobody may sit on one. */
static void check_client(backup *self) {
    runtime *service = self->service;
    const connection *client = connection_find(service, self->client);
    if (!client)
        give_up(self, "its client has gone");
    else if (!self->reading && service->now.steady - MAX(self->answered, client->last_progress) >=
                                   service->options.client_timeout)
        give_up(self, "its client has stopped reading");
    else
        runtime_set_timer(service, &self->check, CHECK_INTERVAL);
}

static void on_check_due(timer *fired) {
    check_client(OWNER_OF(fired, backup, check));
}

static void answer(backup *self, const connection *client) {
    const storage_job *job = &self->read.job;
    ncs_status status = job->outcome.status ? failure_restore(&job->outcome) : NCS_OK;
    self->is_preparing = !status && !job->snapshot.piece;
    if (self->is_preparing)
        status = fail(NCS_BUSY, "service \"%s\" is still copying its store from etcd",
                      self->service->options.name);
    Ncs__Response response = response_with(self->request, 0, status);
    Ncs__BackupPiece piece = NCS__BACKUP_PIECE__INIT;
    if (!status) {
        piece.size = job->snapshot.size;
        piece.data = WIRE_BYTES(job->snapshot.piece->data, job->snapshot.piece->size);
        SET_RESPONSE(response, backup_piece, BACKUP_PIECE, &piece);
    }
    connection_respond(client, &response);
    self->answered = self->service->now.steady;
    if (self->is_preparing) return;
    if (status) {
        give_up(self, job->outcome.text);
    } else if (job->snapshot.offset + piece.data.len == piece.size) {
        log_write(self->service->host.log, NCS_LOG_INFO,
                  "sent a backup of %s to the client on %s, pid %u", format_size(piece.size).text,
                  client->host, client->pid);
        end(self);
    }
}

static void on_read(engine_read *read) {
    backup *self = OWNER_OF(read, backup, read);
    blob *piece = read->job.snapshot.piece;
    const connection *client = connection_find(self->service, self->client);
    self->reading = false;
    if (client)
        answer(self, client);
    else if (self->client)
        check_client(self);
    else
        end(self);
    blob_release(piece);
}

static ncs_status check_request(backup *self, const connection *client, uint64_t offset) {
    const engine_options *options = &self->service->options;
    /* The file also holds what is left of destroyed channels, so a list of names is not enough. */
    if (connection_check_right(client, RIGHT_ADMIN, EVERY_CHANNEL))
        return fail(NCS_DENIED, "a backup needs Admin on every channel: %s", ncs_last_error());
    if (options->local || !self->service->host.durable)
        return fail(NCS_UNSUPPORTED, "local channels have no store to back up");
    if (self->client) check_client(self);
    if (offset && self->client != client->serial)
        return fail(NCS_CLOSED, "service \"%s\" has given this backup up; start it again",
                    options->name);
    if (self->client && self->client != client->serial)
        return fail(NCS_CONFLICT, "service \"%s\" is already being backed up; try again after that",
                    options->name);
    return self->reading ? fail(NCS_BUSY, "service \"%s\" is ending another backup", options->name)
                         : NCS_OK;
}

void backup_serve(backup *self, connection *client, const Ncs__Request *request) {
    uint64_t offset = request->backup->offset;
    ncs_status status = check_request(self, client, offset);
    if (status) {
        connection_answer(client, request, status);
        return;
    }
    self->client = client->serial;
    self->request = request->id;
    runtime_set_timer(self->service, &self->check, CHECK_INTERVAL);
    submit(self, offset || self->is_preparing ? SNAPSHOT_READ : SNAPSHOT_BEGIN, offset);
}

void backup_init(backup *self, runtime *service) {
    *self = (backup){.service = service, .check.fire = on_check_due, .read.finish = on_read};
}
