apiVersion: v2
name: fairway
description: The Fairway server, which releases applications to fleets of Kubernetes clusters.
version: 0.1.0
# `make dist` writes the release's version here.
appVersion: dev
