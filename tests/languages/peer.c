/* The C peer of the matrix test; test_matrix.c says what a peer does. */
#include <inttypes.h>
#include <ncs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/languages/matrix.pb-c.h"

typedef Matrix__Observation__CountersEntry counter;

/* A message with all that it points to. */
typedef struct observation {
    Matrix__Observation message;
    Matrix__Position position, points[2], *track[2];
    counter entries[2], *counters[2];
    int32_t offsets[3];
    uint8_t raw[2];
} observation;

static void build(observation *self, uint32_t n) {
    *self = (observation){
        .message = MATRIX__OBSERVATION__INIT,
        .position = MATRIX__POSITION__INIT,
        .points = {MATRIX__POSITION__INIT, MATRIX__POSITION__INIT},
        .track = {&self->points[0], &self->points[1]},
        .entries = {MATRIX__OBSERVATION__COUNTERS_ENTRY__INIT,
                    MATRIX__OBSERVATION__COUNTERS_ENTRY__INIT},
        .counters = {&self->entries[0], &self->entries[1]},
        .offsets = {-(int32_t)n, 0, (int32_t)n},
        .raw = {0x00, 0xff},
    };
    self->position.azimuth = n + 0.1;
    self->position.elevation = -1.5f;
    self->points[0].azimuth = 1;
    self->entries[0].key = "größe";
    self->entries[0].value = INT64_MIN;
    self->entries[1].key = "n";
    self->entries[1].value = n;

    Matrix__Observation *made = &self->message;
    made->number = n;
    made->wanted = n % 3 != 0;
    made->position = &self->position;
    made->n_offsets = 3;
    made->offsets = self->offsets;
    made->n_track = 2;
    made->track = self->track;
    made->n_counters = 2;
    made->counters = self->counters;
    made->band = MATRIX__BAND__BAND_HIGH;
    made->target_case =
        n % 2 ? MATRIX__OBSERVATION__TARGET_SOURCE : MATRIX__OBSERVATION__TARGET_CATALOG;
    if (n % 2)
        made->source = "Sgr A* – 銀河 🔭";
    else
        made->catalog = 0;
    made->largest = UINT64_MAX;
    made->exact = (INT64_C(1) << 53) + 1;
    made->raw = (ProtobufCBinaryData){sizeof self->raw, self->raw};
}

/* Equal messages pack alike, once their maps are in the same order. */
static bool is_intact(const Matrix__Observation *got) {
    observation wanted;
    build(&wanted, got->number);
    if (got->n_counters && strcmp(got->counters[0]->key, "n") == 0) {
        wanted.counters[0] = &wanted.entries[1];
        wanted.counters[1] = &wanted.entries[0];
    }
    uint8_t ours[256], theirs[256];
    size_t size = matrix__observation__pack(&wanted.message, ours);
    if (matrix__observation__get_packed_size(got) != size) return false;
    matrix__observation__pack(got, theirs);
    return memcmp(ours, theirs, size) == 0;
}

static void on_observation(const ncs_event *event, void *out) {
    const Matrix__Observation *got = ncs_event_body(event);
    fprintf(out, "%s %s %" PRIu32 "\n", is_intact(got) ? "got" : "bad", ncs_event_supplier(event),
            got->number);
}

static ncs_status supply(ncs_supplier *supplier, char *line) {
    unsigned long first = strtoul(line, &line, 10), last = strtoul(line, NULL, 10);
    ncs_status status = NCS_OK;
    for (unsigned long n = first; n <= last && !status; n++) {
        observation next;
        build(&next, (uint32_t)n);
        status = ncs_publish(supplier, &next.message.base, NULL);
    }
    if (!status) status = ncs_flush(supplier, 20000);
    if (!status) printf("sent %lu\n", last);
    return status;
}

int main(void) {
    setlinebuf(stdout);
    ncs_client *client = NULL;
    ncs_supplier *supplier = NULL;
    ncs_consumer *consumer = NULL;
    ncs_client_options named = {sizeof named, .name = "c"};
    ncs_subscribe_options wanted = {sizeof wanted, .filter = "$.wanted == TRUE"};
    bool failed = ncs_client_open(NULL, &named, &client) ||
                  ncs_supplier_open(client, "matrix", NULL, &supplier) ||
                  ncs_consumer_open(client, "matrix", NULL, &consumer) ||
                  ncs_subscribe(consumer, &matrix__observation__descriptor, on_observation, stdout,
                                &wanted) ||
                  ncs_consumer_ready(consumer);
    if (!failed) fputs("ready\n", stderr);
    for (char line[64]; !failed && fgets(line, sizeof line, stdin);)
        failed = supply(supplier, line);
    if (ncs_client_close(&client)) failed = true;
    if (failed) fprintf(stderr, "%s\n", ncs_last_error());
    return failed;
}
