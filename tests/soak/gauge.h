/* Memory, descriptors and disk over time, and whether they level off. */
#ifndef TESTS_SOAK_GAUGE_H
#define TESTS_SOAK_GAUGE_H

#include "tests/soak/child.h"

/* Each adds a reading. Those of a child start afresh with each of its processes. */
uint64_t gauge_memory(const child *running);
void gauge_descriptors(const child *running);
void gauge_disk(const char *name, const char *folder); /* of the files directly in it */

/* Prints each gauge's median in each quarter of its readings. One that keeps rising is a fault. */
void gauges_judge(void);

#endif
