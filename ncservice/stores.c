/* Opening and closing a service's stores. */
#include "ncservice/stores.h"

#include <unistd.h>

#include "base/store_files.h"
#include "ncservice/backlog_file.h"
#include "ncservice/engine/engine.h"
#include "ncservice/mirror.h"
#include "ncservice/reserve.h"
#include "ncservice/store/sqlite/sqlite_store.h"

static ncs_status open_file(stores *self, store_mode mode, bool keeps) {
    store **opened = &self->by_mode[mode];
    return mode == STORE_DURABLE
               ? store_open_sqlite(data_folder_file(self->folder, FILE_STORE).text, mode, opened)
               : backlog_file_open(self->folder, keeps, self->log, opened);
}

static ncs_status open_with_reserve(stores *self, store_mode mode, bool keeps) {
    ncs_status status = open_file(self, mode, keeps);
    if (status != NCS_FULL || !reserve_give_up(self->folder)) return status;
    self->has_reserve = false;
    return open_file(self, mode, keeps);
}

ncs_status stores_open_durable(stores *self, const etcd_options *etcd, uint64_t term) {
    store **durable = &self->by_mode[STORE_DURABLE];
    self->has_reserve = true;
    if (etcd) {
        ncs_status status = store_open_etcd(etcd, term, durable);
        return status ? status : mirror_attach(*durable, self->folder);
    }
    ncs_status status = open_with_reserve(self, STORE_DURABLE, true);
    return status ? status : store_keep_watermark(*durable, self->folder->path);
}

ncs_status stores_open_scratch(stores *self, bool keeps) {
    ncs_status status = open_with_reserve(self, STORE_SCRATCH, keeps);
    if (!status && self->has_reserve) reserve_take(self->folder);
    return status;
}

void stores_close(stores *self) {
    store_close(&self->by_mode[STORE_DURABLE]);
    backlog_file_close(self->folder, 0, &self->by_mode[STORE_SCRATCH]);
    /* What closing has freed may be all that the next start can count on. */
    reserve_take(self->folder);
}

static ncs_status refuse_row(void *path, const storage_row *row) {
    if (!engine_is_persistent_channel(row)) return NCS_OK;
    return fail(
        NCS_CONFLICT,
        "%s holds persistent channels, which a service with --etcd would not see; load "
        "them into etcd once, by adding --etcd-load with the folder of --data, and then move "
        "this file away; or choose another --data",
        (const char *)path);
}

ncs_status stores_check_none_in_files(const data_folder *folder) {
    file_path path = data_folder_file(folder, FILE_STORE);
    if (access(path.text, F_OK) != 0) return NCS_OK;
    store *earlier = NULL;
    ncs_status status = store_open_sqlite(path.text, STORE_DURABLE, &earlier);
    if (!status) status = store_visit(earlier, refuse_row, path.text);
    store_close(&earlier);
    return status;
}
