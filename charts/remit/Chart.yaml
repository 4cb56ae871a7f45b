apiVersion: v2
name: remit
description: Admission and runtime for dynamically created AI agents.
type: application
version: 0.1.0
appVersion: 0.1.0
# Field selectors work on custom resources from 1.31.
kubeVersion: '>=1.31.0-0'
