{% set project = cookiecutter | project -%}
{% set name = (project.name | dns_name)[:40].rstrip("-") -%}{# the cluster appends to it -#}
# Values for SuperSONIC's Helm chart. Set the image, then:
#   helm repo add fastml https://fastmachinelearning.org/SuperSONIC
#   helm install {{ name }} fastml/supersonic -f deploy/supersonic.yaml
triton:
  image: registry.example.org/{{ name }}:0.1.0
  # Empty, so that the image's own entry point runs: NVIDIA's
  # /opt/nvidia/nvidia_entrypoint.sh sets up the driver's forward compatibility.
  command: []
  args:
    # The chart's preStop hook does not wait, and its Envoy does not retry. So the
    # server goes on for 35 s after SIGTERM: DNS may name the pod for 30 more, and
    # Envoy asks every 5.
    - /opt/backend/share/drain.sh
    - "35"
    - tritonserver
    - --model-repository=/opt/backend/model_repository
    # No probe restarts a pod whose instance is out of service, so it exits.
    - --backend-config={{ project.name }},exit_on_fatal=true
    - --exit-timeout-secs=20 # the chart kills the pod 60 s after SIGTERM
  resources:
    requests:
      cpu: 1
      memory: 2Gi
    limits:
      cpu: 2
      memory: 4Gi
{%- if project.cuda %}
      nvidia.com/gpu: 1
{%- endif %}
  modelRepository:
    enabled: false # the models are in the image
  startupProbe:
    failureThreshold: 60 # ten minutes to load them

envoy:
  enabled: true

# Servers are added while the mean wait in Triton's queue is above this many
# milliseconds. That needs KEDA in the cluster.
serverLoadThreshold: 100
keda:
  enabled: true
  minReplicaCount: 1
{%- if project.sequences %}
  # A sequence's state lives in one server. Raise this only if each client
  # sends a whole sequence over one gRPC stream.
  maxReplicaCount: 1
{%- else %}
  maxReplicaCount: 4
{%- endif %}

# The chart wants these two names to start with the name of the release.
prometheus:
  enabled: true
  server:
    useExistingClusterRoleName: {{ name }}-prometheus-role
  serviceAccounts:
    server:
      name: {{ name }}-prometheus-sa
