/* The versions of a type that a channel's events have and its consumers expect, and the check that
 * lets no reader meet a body that it would misread. */
#ifndef ENGINE_VERSIONS_H
#define ENGINE_VERSIONS_H

#include "ncservice/engine/channel/member.h"

/* How errors and operators name one version. */
typedef struct version_id {
    char text[9];
} version_id;

version_id version_id_of(const ncs_type *type);

/* Gives a reference to the type that `from` offers or expects. NCS_CONFLICT if it conflicts with
 * one that a connected member uses, or that a pending, retained or kept event has. A supplier's is
 * also checked against what absent durable consumers and groups expect. */
ncs_status versions_admit(const member *from, const char *name, ProtobufCBinaryData schema,
                          ncs_type **type);

/* What versions_admit would answer a new member of that kind. It changes nothing. */
ncs_status versions_check(const channel *home, member_kind kind, const char *name,
                          ProtobufCBinaryData schema);

#endif
