KeepLast: true
