/* The number that a float prints as, worked out without printing it. */
#ifndef NCSERVICE_FILTER_DECIMAL_H
#define NCSERVICE_FILTER_DECIMAL_H

#include <stdbool.h>

/* What json_float_as_printed gives, many times faster. False if a double's arithmetic cannot be
 * sure of it, which is rare between 1e-14 and 1e27 and usual beyond them. */
bool decimal_of_float(float value, double *printed);

#endif
