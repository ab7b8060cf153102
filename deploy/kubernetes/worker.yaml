# Every worker must see the same files. With s3:// sources, drop the volume named data.
apiVersion: apps/v1
kind: Deployment
metadata: {name: feeder-worker}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: feeder, app.kubernetes.io/component: worker}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: feeder, app.kubernetes.io/component: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: feeder:local
          command: [feeder, worker, -c, /etc/feeder/feeder.yaml, --listen, "0.0.0.0:9464", --loads, "2"]
          envFrom: [{secretRef: {name: feeder-connections}}, {secretRef: {name: feeder-serving}}]
          env: [{name: FEEDER_LOG_FORMAT, value: json}]
          ports: [{name: http, containerPort: 9464}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {requests: {cpu: "2", memory: 1Gi}, limits: {memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/feeder, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: feeder}}
        - {name: data, persistentVolumeClaim: {claimName: feeder-data, readOnly: true}}
        - {name: scratch, emptyDir: {}} # for sorting lists and vectors, and for the rows of a database or an API
---
# Bind this to the volume that your offline jobs write to.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: feeder-data}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 100Gi}}}
