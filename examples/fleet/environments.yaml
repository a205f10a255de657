# `fairway cluster add` gives each cluster an environment of its name. These are further ones, each in a namespace.
apiVersion: fairway.dev/v1
kind: Environment
metadata: {name: qa}
spec:
  cluster: staging
  namespace: qa
---
# A customer's own copy, which they update when it suits them.
apiVersion: fairway.dev/v1
kind: Environment
metadata:
  name: tenant-acme
  labels: {tenant: acme}
spec:
  cluster: prod-us
  namespace: acme
  updates: manual
