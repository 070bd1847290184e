# One job. Set the image, the brokers and the job file, and then:
#   kubectl apply -f docker/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
data:
  job.yaml: |
    name: notes
    kafka:
      brokers: ${KAFKA_BROKERS}
    source: {type: kafka, topics: [notes.raw]}
    dedup: {fields: [title, text], ttl: 30d}
    steps:
      - type: rules
        validations:
          field:
            title: {NotBlank: {}}
    destinations:
      - {type: kafka, topic: notes.clean}
    state_dir: /state/notes
---
apiVersion: v1
kind: Service
metadata:
  name: notes
  labels: &labels
    app.kubernetes.io/name: headrace
    app.kubernetes.io/instance: notes
spec:
  clusterIP: None
  # Its metrics and console are needed most while it is not ready.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: notes
spec:
  serviceName: notes
  # A second replica would take the job over from the first, unless both are given --hosts.
  replicas: 1
  selector:
    matchLabels: &pod
      app.kubernetes.io/name: headrace
      app.kubernetes.io/instance: notes
  template:
    metadata:
      labels: *pod
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      # Workers have 25 s to drain.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: headrace
          image: headrace:0.3.0
          args: [run, job.yaml, --http, "0.0.0.0:8080"]
          env:
            - {name: KAFKA_BROKERS, value: "kafka:9092"}
            - {name: HEADRACE_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8080}
          # /healthz passes during a restore, however long, so this waits only for the process.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # Longer than hang_timeout: the job ends a hung step itself, and finds the record at fault.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /job/job.yaml, subPath: job.yaml, readOnly: true}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: job, configMap: {name: notes}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
