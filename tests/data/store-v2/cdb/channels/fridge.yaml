EventReliability: Persistent
Retention: 876600h
RetentionBytes: 100M
KeepLast: true
StopTimeSupported: true
