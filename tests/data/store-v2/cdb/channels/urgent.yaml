EventReliability: Persistent
OrderPolicy: PriorityOrder
