/* A client's first use of a channel: whether it may create it, and which name it may have meant. */
#include "ncservice/engine/creation.h"

#include <string.h>

#include "base/near_channel.h"
#include "ncservice/engine/lifecycle.h"

/* A key learns of no channel that it has no right to. */
static void consider(near_channel *search, const connection *client, const char *candidate) {
    near_channel next = *search;
    near_channel_offer(&next, candidate);
    if (strcmp(next.best.text, search->best.text) != 0 &&
        !connection_check_right(client, RIGHT_ANY, next.best.text))
        *search = next;
}

static near_channel nearest_configured(const connection *client, const char *name) {
    const cdb *tree = client->service->tree;
    near_channel search = {.name = name};
    const char *each = NULL;
    for (size_t i = 0; (each = cdb_channel_name(tree, i)); i++) consider(&search, client, each);
    for (size_t i = 0; (each = cdb_pattern(tree, i)); i++) consider(&search, client, each);
    return search;
}

static ncs_status refuse(const directory *all, const connection *client, const char *name) {
    near_channel search = nearest_configured(client, name);
    TABLE_EACH (each, &all->channels, channel, in_directory) consider(&search, client, each->name);
    error_set("there is no channel \"%s\", and OnlyConfiguredChannels in services.yaml lets only "
              "configured ones be created",
              name);
    if (*search.best.text)
        return fail(NCS_NOT_FOUND, "%s; did you mean \"%s\"?", ncs_last_error(), search.best.text);
    return fail(NCS_NOT_FOUND, "%s; add channels/%.*s.yaml%s", ncs_last_error(),
                (int)strcspn(name, "@"), name,
                all->service->options.local ? "" : ", and run \"ncs reload\"");
}

ncs_status creation_open(directory *all, const connection *client, const Ncs__Attach *attach,
                         channel **opened) {
    const char *name = attach->channel;
    ncs_status status = channel_find(all, name, opened);
    if (status != NCS_NOT_FOUND) return status;
    const cdb *tree = all->service->tree;
    status = cdb_check_case(tree, name);
    if (status) return status;
    bool configured = cdb_is_configured(tree, name);
    bool returns = runtime_is_earlier_session(all->service, attach->session);
    if (!configured && !returns && cdb_only_configured(tree)) return refuse(all, client, name);
    status = lifecycle_open(all, name, opened);
    if (status || returns) return status;
    identity_read(&(*opened)->creator, attach->identity.data, attach->identity.len);
    if (!configured) (*opened)->near = nearest_configured(client, name).best;
    return NCS_OK;
}
