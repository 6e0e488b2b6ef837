# The monitor and the event browser, which are parts of ncs.

monitor_OBJECTS := $(call objects,$(wildcard clients/monitor/*.c))
monitor_PARTS := monitor $(client_PARTS)
