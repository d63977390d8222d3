# One group of three servers, and three sentinels. It needs three Kubernetes
# nodes. Push the image of configs/docker/Dockerfile, name it in the two "image"
# lines, and then:
#
#   kubectl create secret generic picket --from-literal=password=$(openssl rand -hex 16)
#   kubectl apply -f configs/kubernetes/picket.yaml
#
# Clients ask picket-sentinel-0.picket-sentinel:26379, and -1 and -2, for
# "mymaster". The password is the same for sentinels and servers.
---
# Each pod has a name that outlives its address. The pods need those names in
# order to become ready.
apiVersion: v1
kind: Service
metadata:
  name: picket-server
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: picket-server}
  ports:
    - {name: redis, port: 6379}
    - {name: http, port: 8379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: picket-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: picket-server}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: picket-server
spec:
  serviceName: picket-server
  replicas: 3
  # After a full stop, one server cannot become ready without the others.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: picket-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: picket-server}
    spec:
      # Time for a master to hand over, and to save its data.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: picket-server}
      containers:
        - name: server
          image: registry.example/picket:VERSION
          # Pod 0 is the first master. From then on the sentinels decide.
          command:
            - sh
            - -c
            - |
              case $POD in
                *-0) exec picket server ;;
                *) exec picket server --replicaof "picket-server-0.picket-server.$NAMESPACE.svc" 6379 ;;
              esac
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: PICKET_PASSWORD
              valueFrom: {secretKeyRef: {name: picket, key: password}}
            - {name: PICKET_CONF_REQUIREPASS, value: $(PICKET_PASSWORD)}
            - {name: PICKET_CONF_DIR, value: /data}
            - {name: PICKET_CONF_HTTP_LISTEN, value: "0.0.0.0:8379"}
            - {name: PICKET_CONF_MASTERAUTH, value: $(PICKET_PASSWORD)}
            - {name: PICKET_CONF_REPLICA_ANNOUNCE_IP, value: $(POD).picket-server.$(NAMESPACE).svc}
            # A server whose volume was lost must not start as an empty master.
            - {name: PICKET_CONF_SENTINEL_MANAGED, value: "yes"}
            # A full sync holds the old data beside the new, so leave room for both.
            - {name: PICKET_CONF_MAXMEMORY, value: 700mb}
          ports:
            - {name: redis, containerPort: 6379}
            - {name: http, containerPort: 8379}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 2
            failureThreshold: 6
          # A rolling update waits for this before it stops the next pod.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 2
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
---
# Each pod has a name that outlives its address. The pods need those names in
# order to become ready.
apiVersion: v1
kind: Service
metadata:
  name: picket-sentinel
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: picket-sentinel}
  ports:
    - {name: redis, port: 26379}
    - {name: http, port: 28379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: picket-sentinel
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: picket-sentinel}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: picket-sentinel
spec:
  serviceName: picket-sentinel
  replicas: 3
  # One sentinel cannot become ready alone.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: picket-sentinel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: picket-sentinel}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: picket-sentinel}
      containers:
        - name: sentinel
          image: registry.example/picket:VERSION
          args: [sentinel]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: PICKET_PASSWORD
              valueFrom: {secretKeyRef: {name: picket, key: password}}
            - {name: PICKET_CONF_REQUIREPASS, value: $(PICKET_PASSWORD)}
            - {name: PICKET_CONF_DIR, value: /data}
            - {name: PICKET_CONF_HTTP_LISTEN, value: "0.0.0.0:28379"}
            - {name: PICKET_CONF_SENTINEL_ANNOUNCE_IP, value: $(POD).picket-sentinel.$(NAMESPACE).svc}
            - {name: PICKET_CONF_SENTINEL_MONITOR, value: mymaster picket-server-0.picket-server.$(NAMESPACE).svc 6379 2}
            - {name: PICKET_CONF_SENTINEL_AUTH_PASS, value: mymaster "$(PICKET_PASSWORD)"}
            - {name: PICKET_CONF_SENTINEL_DOWN_AFTER_MILLISECONDS, value: mymaster 5000}
          ports:
            - {name: redis, containerPort: 26379}
            - {name: http, containerPort: 28379}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 2
            failureThreshold: 6
          # A rolling update waits for this before it stops the next pod.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 2
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
