# One agent on each node. Set the image and the receiver, then: kubectl apply -f daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: phpperf
  labels:
    pod-security.kubernetes.io/enforce: privileged # hostPID needs it
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: phpperf-agent
  namespace: phpperf
data:
  agent.conf: |
    version = 1

    [agent]
    metrics = :9464

    [pyroscope]
    url = http://pyroscope.pyroscope.svc:4040
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: phpperf-agent
  namespace: phpperf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: phpperf-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: phpperf-agent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: phpperf:0.1.0 # built from packaging/Dockerfile
          args: [agent, --config, /etc/phpperf/agent.conf, --host, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN for nodes whose kernel.perf_event_paranoid is over 2.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
            # CRI-O's default profile, from 1.30 to 1.34, forbids perf_event_open with these.
            seccompProfile:
              type: Unconfined
            # The default profile keeps a container from reading the host's own processes.
            appArmorProfile:
              type: Unconfined
          volumeMounts:
            - name: config
              mountPath: /etc/phpperf
              readOnly: true
            - name: pod-names
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        # Only the names of its folders are read: they tell which pod has which uid.
        - name: pod-names
          hostPath:
            path: /var/log/pods
        - name: config
          configMap:
            name: phpperf-agent
