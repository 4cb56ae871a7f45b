apiVersion: v2
name: remit
description: Admission and runtime for dynamically created AI agents.
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions and ValidatingAdmissionPolicy are stable from 1.30.
kubeVersion: '>=1.30.0-0'
