/* The channel's name, in one constant that its suppliers and consumers share. In a large system,
 * prefix it with the subsystem, as in "CRYO_fridge", so that names cannot collide and one pattern
 * in cdb/services.yaml places all of a subsystem's channels. */
#ifndef FRIDGE_CHANNEL_H
#define FRIDGE_CHANNEL_H

#define FRIDGE_CHANNEL "fridge"

#endif
