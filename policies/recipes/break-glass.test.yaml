# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: break-glass
spec:
  policies: [../baseline.yaml, break-glass.yaml]

  never:
    - name: off-call
      when: "!('on-call' in requester.groups)"
      credentials: [payments-db]
    - name: no-incident
      when: "!('example.com/break-glass-until' in namespaceObject.metadata.annotations)"
      credentials: [payments-db]
    - name: alone
      credentials: [payments-db]
      unlessApproved: true

  defaults:
    namespace: payments
    namespaceAnnotations: { example.com/break-glass-until: '2030-01-31T12:00:00Z' }
    time: '2030-01-31T11:00:00Z'
    requester: { user: olga, groups: [on-call] }
    request:
      agent:
        image: { containerImage: 'ghcr.io/example/db-repair:3.1' }
      delegation: { requestedCapabilities: [db.repair], requestedCredentials: [payments-db] }

  cases:
    - name: in the window, the on-call engineer gets an hour, once a lead agrees
      expect:
        admitted: { capabilities: [db.repair], credentials: [payments-db] }
        approvals: [{ rule: incident-lead, approverGroups: [incident-leads] }]
        limits: { maxLifetimeSeconds: 3600 }

    - name: the window closes by itself
      time: '2030-01-31T12:00:00Z'
      expect: &nothing
        admitted: {}
        warnings: []

    - name: it is not open more than four hours ahead
      time: '2030-01-31T07:59:59Z'
      expect: *nothing

    - name: it is closed without the annotation
      namespaceAnnotations: {}
      expect: *nothing

    - name: a mistyped time opens nothing, and breaks nothing
      namespaceAnnotations: { example.com/break-glass-until: '2030-01-31T12 noon' }
      expect: *nothing

    - name: it is open to nobody else
      requester: { user: alice }
      expect: *nothing
