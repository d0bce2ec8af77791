# What stands in for a cluster's network and storage.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: { name: node-network }
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
    # Pod Security judges a pod as it was written.
    namespaceSelector:
      matchExpressions: [{ key: pod-security.kubernetes.io/enforce, operator: DoesNotExist }]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{hostNetwork: true}}"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: { name: node-network }
spec: { policyName: node-network }
---
apiVersion: v1
kind: Namespace
metadata:
  name: restricted
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: volume }
spec:
  capacity: { storage: 20Gi }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/cluster/volume }
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{ key: kubernetes.io/hostname, operator: Exists }]
