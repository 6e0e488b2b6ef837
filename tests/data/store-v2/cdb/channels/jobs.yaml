EventReliability: Persistent
Groups:
  farm:
    MaxDeliveries: 1
