# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: credential-for-image
spec:
  policies: [../baseline.yaml, credential-for-image.yaml]

  never:
    - name: other-images
      when: image.repository != 'example/publisher' || image.digest == ''
      credentials: [npm-publish-token]

  defaults:
    namespace: releases
    requester: { user: rita }
    request:
      agent:
        image:
          containerImage: ghcr.io/example/publisher@sha256:6c3c624b58dbbcd3c0dd82b4c53f04194d1247c6eebdaab7c610cf7d66709b3b
      delegation: { requestedCredentials: [npm-publish-token] }

  cases:
    - name: the reviewed build gets the token, and reaches only the registry
      request:
        delegation: { requestedEgress: [packages.example.com, api.github.com] }
      expect:
        admitted: { credentials: [npm-publish-token], egress: [packages.example.com] }
        dropped: [{ item: api.github.com, rule: nowhere-else }]

    - name: the same image by tag does not get it
      request:
        agent:
          image: { containerImage: 'ghcr.io/example/publisher:latest' }
      expect: &withheld
        admitted: {}
        dropped: [{ item: npm-publish-token, rule: reviewed-build-only }]

    - name: nor does the reviewed build with a variable set
      request:
        agent:
          envVars: [{ name: NODE_OPTIONS, value: --require=/workspace/hook.js }]
      expect: *withheld

    - name: another image cannot read it through a variable
      request:
        agent:
          image: { containerImage: 'ghcr.io/example/shell:1' }
          envVars:
            - name: TOKEN
              valueFrom:
                secretKeyRef: { name: npm-publish-token, key: token }
        delegation: null
      expect:
        refusals: [{ reason: ReferenceNotAllowed, rule: reviewed-build-only }]
