/* A watchdog of every antenna. It subscribes to no type, so it is sent only notices. */
#include <ncs.h>
#include <stdio.h>

static void on_supplier(const ncs_supplier_notice *notice, void *user) {
    (void)user;
    printf("%s %s: %s\n", notice->channel, ncs_supplier_change_name(notice->kind), notice->message);
    fflush(stdout);
}

int main(void) {
    const ncs_consumer_options told = {.size = sizeof told, .on_supplier = on_supplier};
    ncs_client *client = NULL;
    ncs_consumer *watchdog = NULL;
    int failed = ncs_client_open(NULL, NULL, &client) ||
                 ncs_consumer_open(client, "ANT_*", &told, &watchdog) ||
                 ncs_consumer_ready(watchdog);
    fprintf(stderr, "%s\n", failed ? ncs_last_error() : "ready");
    if (!failed) getchar(); /* Enter ends it */
    return ncs_client_close(&client) || failed;
}
