# A shared volume, a KubeRay cluster, and a job that launches the study on it and is retried until it finishes.
# It is not a RayJob, because the operator runs those through a dashboard that is open to the pod network.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sedstudy
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 200Gi}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sedstudy
spec:
  headGroupSpec:
    rayStartParams: {dashboard-host: 127.0.0.1, num-cpus: "0"}
    template:
      spec:
        containers:
          - name: head
            image: sedstudy  # as your registry names it, here and below
            env: &environment
              - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: sedstudy, key: token}}}
            ports:
              - {name: gcs-server, containerPort: 6379}
            readinessProbe: {tcpSocket: {port: 6379}}
            livenessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 60}
            resources:
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: worker
              image: sedstudy
              env: *environment
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
              volumeMounts:
                - {name: shared, mountPath: /shared}
          volumes:
            - {name: shared, persistentVolumeClaim: {claimName: sedstudy}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sedstudy-launch
spec:
  backoffLimit: 20
  template:
    spec:
      restartPolicy: Never
      securityContext: {fsGroup: 1000}
      containers:
        - name: launch
          image: sedstudy
          command: [bash, -ec]
          args:
            - |
              # The launch runs on a node of the cluster, so this pod joins as one that takes no trials.
              ray start --address=sedstudy-head-svc:6379 --num-cpus=0
              echo "Waiting for the 4 GPU workers."
              until ray status --address=sedstudy-head-svc:6379 | grep -q '/4.0 GPU'; do sleep 10; done
              exec sedstudy launch --space dcase_full.yaml --data /shared/desed --out /shared/studies/dcase_full \
                --address sedstudy-head-svc:6379
          env:
            - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: sedstudy, key: token}}}
            - {name: SEDSTUDY_CACHE, value: /shared/cache}
          resources:
            limits: {cpu: "4", memory: 8Gi}
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - {name: shared, persistentVolumeClaim: {claimName: sedstudy}}
