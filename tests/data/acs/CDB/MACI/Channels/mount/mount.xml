<?xml version="1.0" encoding="UTF-8"?>
<!-- Every attribute of ACS's schema, none at its default. -->
<EventChannel xmlns="urn:schemas-cosylab-com:EventChannel:1.0"
              xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
              xsi:schemaLocation="urn:schemas-cosylab-com:EventChannel:1.0 EventChannel.xsd"
              IntegrationLogs="true"
              MaxQueueLength="5000"
              MaxConsumers="12"
              MaxSuppliers="3"
              RejectNewEvents="false"
              DiscardPolicy="LifoOrder"
              EventReliability="Persistent"
              ConnectionReliability="Persistent"
              Priority="-7"
              Timeout="300000000"
              OrderPolicy="PriorityOrder"
              StartTimeSupported="true"
              StopTimeSupported="true"
              MaxEventsPerConsumer="250">
  <Events>
    <_ Name="PointingEvent" MaxProcessTime="0.048"/>
    <_ Name="StowEvent"/>
  </Events>
</EventChannel>
