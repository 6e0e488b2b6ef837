# Which service (ncservice --name NAME) hosts which channel. Without this file, the service named
# "default" hosts them all.

# First, by the channel's name. * stands for any run of characters, and the first match wins.
Channels:
  # CONTROL_*: control
  # "*_LOG": logging    # YAML needs quotes around a leading *

# Then by the domain of a name such as "alerts@ALARMSYSTEM".
Domains:
  # ALARMSYSTEM: alarms

# All other channels.
Default: default

# With true, a client can create only a channel that a file under channels/ covers.
OnlyConfiguredChannels: false
