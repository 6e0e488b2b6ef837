# The settings of the channel "fridge", and of "fridge@DOMAIN" for any domain. A channel needs no
# file, and a file needs only the keys that differ from their defaults.
# docs/reference/configuration.md lists them all; `ncs cdb check cdb` checks this tree.

# How many clients may be attached at once. 0, the default, means no limit.
MaxConsumers: 0
MaxSuppliers: 0

# Limits on the events that wait to be handled; 0 means none. docs/reference/quality-of-service.md explains
# these keys and the following ones.
MaxEventsPerConsumer: 0    # past it, events are discarded for that consumer alone
MaxQueueLength: 0          # past it, suppliers wait
RejectNewEvents: true      # if false, a full channel discards instead
DiscardPolicy: AnyOrder    # the oldest; or LifoOrder, PriorityOrder, DeadlineOrder

# The order of delivery, and the priority and the lifetime of events that set none.
OrderPolicy: AnyOrder      # by arrival; or PriorityOrder, DeadlineOrder
Priority: 0
Timeout: 0                 # never; or such as 30s

# Whether an event's header may carry a StartTime or a StopTime.
StartTimeSupported: false
StopTimeSupported: false

# Hold deliveries until this many events wait, or this long has passed.
MaximumBatchSize: 0
PacingInterval: 0

# What outlives a restart, and what late joiners can ask for. See docs/reference/persistence.md.
EventReliability: BestEffort    # or Persistent
Retention: 0
KeepLast: false

# Load-balanced groups that exist before their first worker. See docs/reference/groups.md.
# Groups:
#   analysis:
#     Lax: false          # if true, events that find no worker ready are dismissed
#     MaxDeliveries: 5    # an event is given up once this many workers have left it unfinished

# A handler that runs for longer draws a warning, and is counted in `ncs info`.
MaxProcessTime: 2s

# The same for single types, by their short or their full name.
Events:
  TemperatureDataBlockEvent:
    MaxProcessTime: 1s

# Whether clients log a line for each event that they publish or handle.
IntegrationLogs: false
