/* The number that a float prints as, worked out without printing it. As the printer does, this
 * rounds to more and more digits until the result reads back as the float. A double holds those
 * digits and the powers of ten up to 1e22 exactly, so one division or product gives what strtod
 * would. */
#include "ncservice/filter/decimal.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* A float times a power of ten up to this one fits in a double's 53 bits. */
enum { MOST_EXACT_PLACES = 12 };

static double shift(double number, int places) {
    return places >= 0 ? number * powers[places] : number / powers[-places];
}

static uint64_t bits_of(double number) {
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* How far to move the point for FLT_DIG digits to stand before it. */
static int first_places(double size) {
    int binary_exponent = (int)(bits_of(size) >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
    /* 0.30103 is log10(2). The offset makes the division round down. */
    int exponent = (binary_exponent * 30103 + 100 * 100000) / 100000 - 100;
    int places = FLT_DIG - 1 - exponent;
    return shift(size, places) < powers[FLT_DIG] ? places : places - 1;
}

static bool is_halfway_between_floats(double number) {
    const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    return (bits_of(number) & (2 * half - 1)) == half;
}

bool decimal_of_float(float value, double *printed) {
    double size = fabsf(value);
    *printed = value;
    if (size == 0 || !isfinite(size)) return true;
    if (size < 1e-14 || size >= 1e27 || FLT_EVAL_METHOD != 0) return false;
    int first = first_places(size);
    for (int places = first; places <= first + FLT_DECIMAL_DIG - FLT_DIG && places <= 22;
         places++) {
        double scaled = shift(size, places), digits = rint(scaled);
        /* A tie may be the work of an inexact shift. */
        bool exact = places >= 0 && places <= MOST_EXACT_PLACES;
        if (!exact && fabs(scaled - digits) == 0.5 && (places > 0 || size >= 0x1p53)) return false;
        double rounded = shift(digits, -places);
        if ((float)rounded != (float)size) continue;
        /* Halfway, the decimal that the double only comes near might round to the other float. */
        if (is_halfway_between_floats(rounded) && (places > 0 || rounded >= 0x1p53)) return false;
        *printed = copysign(rounded, value);
        return true;
    }
    return false;
}
