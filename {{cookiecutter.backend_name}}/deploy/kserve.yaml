{% set project = cookiecutter | project -%}
{% set name = (project.name | dns_name)[:40].rstrip("-") -%}{# the cluster appends to it -#}
# Set the image, then: kubectl apply -f deploy/kserve.yaml
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  # No serving.kserve.io/server-type annotation: given that and no storageUri,
  # KServe starts Triton in a mode that loads no model.
  name: "{{ name }}"
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8002"
  supportedModelFormats:
    - name: triton
      version: "2"
      autoSelect: false # other people's Triton models must not land here
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: registry.example.org/{{ name }}:0.1.0
      args: # not command, which would replace the image's entry point
        - tritonserver
        - --model-repository=/opt/backend/model_repository
        # No probe restarts a pod whose instance is out of service, so it exits.
        - --backend-config={{ project.name }},exit_on_fatal=true
        - --http-port=8080
        - --grpc-port=9000
        - --metrics-port=8002
        - --exit-timeout-secs=45
      ports: # the first becomes port 80 of the Service
        - { name: http, containerPort: 8080, protocol: TCP }
        - { name: grpc, containerPort: 9000, protocol: TCP }
        - { name: metrics, containerPort: 8002, protocol: TCP }
      # Triton opens its ports once the models have loaded; allow ten minutes.
      startupProbe:
        httpGet: { path: /v2/health/ready, port: 8080 }
        periodSeconds: 5
        failureThreshold: 120
      readinessProbe:
        httpGet: { path: /v2/health/ready, port: 8080 }
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: { path: /v2/health/live, port: 8080 }
        periodSeconds: 10
        timeoutSeconds: 5
      # Triton refuses new requests from the moment it gets SIGTERM, which can be
      # before the cluster has stopped sending them.
      lifecycle:
        preStop:
          exec:
            command: [sleep, "10"]
      resources:
        requests:
          cpu: "1"
          memory: 2Gi
        limits:
          cpu: "2"
          memory: 4Gi
{%- if project.cuda %}
          nvidia.com/gpu: "1"
{%- endif %}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: "{{ name }}"
  annotations:
    kubernetes.io/description: {{ cookiecutter.description | quote }}
    # Knative mode allows one port, so HTTP or gRPC but not both.
    serving.kserve.io/deploymentMode: Standard # RawDeployment before KServe 0.16
    serving.kserve.io/autoscalerClass: hpa
spec:
  predictor:
    minReplicas: 1
{%- if project.sequences %}
    # A sequence's state lives in one server. Raise this only if each client
    # sends a whole sequence over one gRPC stream.
    maxReplicas: 1
{%- else %}
    maxReplicas: 4
{%- endif %}
    scaleMetric: cpu
    scaleTarget: 70 # percent of the CPU request
    terminationGracePeriodSeconds: 60 # preStop, then --exit-timeout-secs
    model: # no storageUri: the models are in the image
      runtime: "{{ name }}"
      modelFormat:
        name: triton
      protocolVersion: v2
