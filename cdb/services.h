/* services.yaml: which service hosts which channel. Start from {0}. */
#ifndef CDB_SERVICES_H
#define CDB_SERVICES_H

#include "cdb/problems.h"

typedef struct route route;

typedef struct route_list {
    route *items;
    size_t count;
} route_list;

typedef struct service_map {
    route_list channels;
    route_list domains;
    char *fallback; /* NULL for the default service */
    bool only_configured;
} service_map;

/* Fills `map`, which must be cleared afterwards whatever was reported. */
void service_map_read(const char *path, problem_list *problems, service_map *map);
void service_map_clear(service_map *map);

bool service_map_equal(const service_map *one, const service_map *other);

/* The result is borrowed from the map. */
const char *service_map_find(const service_map *map, const char *channel);
const char *service_map_default(const service_map *map);

/* The service of each line in turn, and then NULL. */
const char *service_map_named(const service_map *map, size_t index);

#endif
