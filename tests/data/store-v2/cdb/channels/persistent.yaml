Channels: [ANT_*, gauge, gone, vault]
EventReliability: Persistent
