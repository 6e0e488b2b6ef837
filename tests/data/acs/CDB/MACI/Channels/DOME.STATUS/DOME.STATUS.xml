<?xml version="1.0" encoding="UTF-8"?>
<EventChannel xmlns="urn:schemas-cosylab-com:EventChannel:1.0"/>
