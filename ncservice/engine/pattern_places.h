/* The places that a pattern has in the channels that it matches. Each is an ordinary consumer,
 * which is away and ready until the client, told of it by a Match, attaches to it.
 *
 * Where a place cannot be made, the client is told of the channel all the same. Its own attach
 * request then makes the place, or gets the reason why not. */
#ifndef ENGINE_PATTERN_PLACES_H
#define ENGINE_PATTERN_PLACES_H

#include "ncservice/engine/pattern.h"

/* For a pattern that has become ready, or has come back: makes the places that it lacks, and tells
 * its client of all its channels. `ready_for` is as in an Interest. If it is `returning`, only
 * durable places are made, as the client may be owed events from before it lost the others. */
void pattern_cover_all(pattern *self, int64_t ready_for, bool returning);

/* Gives a new channel the places of the patterns that match it. */
void patterns_cover_channel(channel *home);

/* After a reload: covers the channels that the `earlier` tree kept from the patterns' keys. */
void patterns_cover_granted(directory *all, const cdb *earlier);

/* The next two come before and after the role's part of an attach request that follows a Match. */
void pattern_place_resume(member *place, const Ncs__Attach *attach);
void pattern_place_begin(member *place, const Ncs__Attach *attach);

/* Removes the places that its client has not come for, except durable ones. */
void pattern_drop_unused_places(const pattern *self);

/* Removes its durable places with their events, telling their clients `reason`. */
void pattern_kick_places(const pattern *self, const char *reason);

#endif
