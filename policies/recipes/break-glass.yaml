# During an incident, let the on-call engineer run a repair agent against the database, until a stated time:
#
#   kubectl annotate namespace payments --overwrite example.com/break-glass-until=2030-01-31T12:00:00Z
#
# Nobody has to remember to close the window. When the time passes, new requests lose the access, and Remit revokes it
# from agents that are still running. Removing the annotation closes it early.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: break-glass
spec:
  match: namespaceObject.metadata.name == 'payments' && 'on-call' in requester.groups
  variables:
    - name: until
      expression: namespaceObject.metadata.annotations[?'example.com/break-glass-until'].orValue('')
    # UTC times sort as text. timestamp() would fail on a typing mistake, and while a policy fails nothing is revoked.
    # The window is open only in the last four hours before the time, so a distant date does not leave it open.
    - name: open
      expression: >-
        variables.until.matches('^[0-9-]{10}T[0-9:]{8}Z$') &&
        string(now) < variables.until && variables.until <= string(now + duration('4h'))

  allow:
    - name: repair
      when: variables.open && image.repository == 'example/db-repair'
      capabilities: [db.repair]
      credentials: [payments-db]
      egress: ['db.payments.example.com:5432']

  approvals:
    - name: incident-lead
      capabilities: [db.repair]
      credentials: [payments-db]
      egress: [db.payments.example.com]
      approverGroups: [incident-leads]
      deadlineSeconds: 900
      message: An incident lead confirms access to the payments database.

  limits:
    maxLifetimeSeconds: 3600
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
---
# The team agrees in advance. The platform tier decides when.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: payments
  namespace: payments
spec:
  allow:
    - name: repair
      images: [ghcr.io/example/db-repair]
      capabilities: [db.repair]
      credentials: [payments-db]
      egress: ['db.payments.example.com:5432']
