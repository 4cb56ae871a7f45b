# The certificate that the API server shows to a webhook. The user's name is the webhook's host.
apiVersion: v1
kind: Config
users:
  - name: remit-webhook.remit-system.svc
    user:
      client-certificate: /etc/kubernetes/remit/client.crt
      client-key: /etc/kubernetes/remit/client.key
