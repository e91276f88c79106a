# What `transport: {kubernetes: ...}` needs. Put your own user in place of `railcheck`.
apiVersion: v1
kind: Namespace
metadata:
  name: acceptance
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: railcheck, namespace: acceptance}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, delete, deletecollection]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: railcheck, namespace: acceptance}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: railcheck}
subjects: [{kind: User, name: railcheck}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: railcheck}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  # Optional: only to name the pods that hold a busy node's GPUs.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: railcheck}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: railcheck}
subjects: [{kind: User, name: railcheck}]
