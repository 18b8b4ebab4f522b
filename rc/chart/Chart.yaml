apiVersion: v2
name: hermesd
description: Sandboxes for AI agents, in groups of profiles. See hermesd-kubernetes(7).
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
