/* Reads an event's name, header and filterable data straight from an encoded ncs.Envelope. Strings
 * borrow its bytes. */
#ifndef NCSERVICE_FILTER_ENVELOPE_H
#define NCSERVICE_FILTER_ENVELOPE_H

#include "ncservice/filter/route.h"

/* An event with no name has the empty one. False if the envelope is malformed. */
bool filter_read_event_name(const filter_event *event, filter_value *name, body_work *work);

/* The first property of this name in the `parts`, the header's before the data's. The envelope must
 * not be empty. */
body_result filter_read_property(const filter_event *event, unsigned parts,
                                 const filter_value *name, filter_value *value, body_work *work);

#endif
