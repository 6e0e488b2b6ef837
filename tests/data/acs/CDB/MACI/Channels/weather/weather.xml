<?xml version="1.0" encoding="UTF-8"?>
<EventChannel xmlns="urn:schemas-cosylab-com:EventChannel:1.0" Timeout="5000000">
  <Events>
    <_ Name="WindEvent" MaxProcessTime="0.25"/>
  </Events>
</EventChannel>
