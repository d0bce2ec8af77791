apiVersion: v2
name: epitaph
description: The server that stores, groups and shows Epitaph's crash reports
type: application
version: 0.1.0
appVersion: 0.1.0
