Channels: ANT_*         # one file for every antenna
KeepLast: true          # a new display starts with the last status of each
ExpectedInterval: 1s    # an antenna that says nothing for this long is silent
