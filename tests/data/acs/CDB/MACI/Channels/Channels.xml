<?xml version="1.0" encoding="UTF-8"?>
<Channels xmlns="urn:schemas-cosylab-com:Channels:1.0">
  <NotificationServiceMapping DefaultNotificationService="NotifyEventChannelFactory">
    <Domains>
      <_ Name="SAFETY" NotificationService="Interlock"/>
    </Domains>
    <Channels_>
      <_ Name="mount" NotificationService="DriveNotifyEventChannelFactory"/>
      <_ Name="DOME.*" NotificationService="Drive"/>
      <_ Name="*_LOG" NotificationService="Journal"/>
      <_ Name="CAMERA_?" NotificationService="Imaging"/>
    </Channels_>
  </NotificationServiceMapping>
</Channels>
