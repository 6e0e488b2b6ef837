# The settings of the channel "fridge", and of "fridge@DOMAIN" for any domain. A channel needs no
# file, and a file needs only the keys that differ from their defaults.
# docs/configuration.md lists them all; `ncs cdb check cdb` checks this tree.

# How many clients may be attached at once. 0, the default, means no limit.
MaxConsumers: 0
MaxSuppliers: 0

# A handler that runs for longer draws a warning, and is counted in `ncs info`.
MaxProcessTime: 2s

# The same for single types, by their short or their full name.
Events:
  TemperatureDataBlockEvent:
    MaxProcessTime: 1s

# Whether clients log a line for each event that they publish or handle.
IntegrationLogs: false
