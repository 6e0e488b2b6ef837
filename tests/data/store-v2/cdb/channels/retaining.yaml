Channels: [bulk, large]
EventReliability: Persistent
Retention: 876600h
