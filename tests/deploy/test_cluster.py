"""The KServe resources and the SuperSONIC values, checked as far as they go with no cluster."""

import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import kubernetes_validate
import numpy as np
import pytest
import yaml
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from tests.deploy import dockerfile, kserve_sdk
from tests.deploy.support import replaced, wait_until


def resources(project, fault=None):
    text = replaced((project / "deploy/kserve.yaml").read_text(), fault or {})
    return list(yaml.safe_load_all(text))


def container(project):
    return resources(project)[0]["spec"]["containers"][0]


def values(project):
    return yaml.safe_load((project / "deploy/supersonic.yaml").read_text())


def validate_as_pod(runtime, service):
    """The Pod that KServe would make of the two, against Kubernetes' strict schema."""
    grace = service["spec"]["predictor"]["terminationGracePeriodSeconds"]
    spec = {"containers": runtime["spec"]["containers"], "terminationGracePeriodSeconds": grace}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": service["metadata"], "spec": spec}
    return kubernetes_validate.validate(pod, "1.33", strict=True)


def test_kserves_models_accept_the_resources(project, in_kserve_process):
    found = {r["kind"]: in_kserve_process(kserve_sdk.problems, r) for r in resources(project)}
    assert found == {"ServingRuntime": [], "InferenceService": []}


def test_kserves_models_notice_faults(projects, in_kserve_process):
    fault = {"containerPort: 9000": 'containerPort: "9000"', "scaleTarget": "scaleGoal"}
    broken = resources(projects["plain"], fault)
    assert [in_kserve_process(kserve_sdk.problems, resource) for resource in broken] == [
        ["ServingRuntime.spec.containers.ports.containerPort: expected int"],
        ["InferenceService.spec.predictor.scaleGoal: unknown field"],
    ]


def test_the_pod_fits_the_kubernetes_schema(project):
    assert validate_as_pod(*resources(project)) == "1.33"
    with pytest.raises(kubernetes_validate.ValidationError, match="preHalt"):
        validate_as_pod(*resources(project, {"preStop:": "preHalt:"}))


def test_the_service_selects_the_runtime(project):
    runtime, service = resources(project)
    model = service["spec"]["predictor"]["model"]
    assert model["runtime"] == runtime["metadata"]["name"]
    assert model["protocolVersion"] in runtime["spec"]["protocolVersions"]
    assert model["modelFormat"]["name"] == runtime["spec"]["supportedModelFormats"][0]["name"]


def test_names_leave_room_for_what_the_cluster_appends(project):
    name = resources(project)[1]["metadata"]["name"]
    for suffix in "-predictor-my-namespace", "-prometheus-server":
        assert re.fullmatch(r"[a-z][-a-z0-9]{0,61}[a-z0-9]", name + suffix)


def test_ports_probes_and_deadlines_agree(project):
    server = container(project)
    options = dict(argument.split("=", 1) for argument in server["args"][1:])
    ports = {port["name"]: port["containerPort"] for port in server["ports"]}
    assert list(ports.items())[:2] == [("http", 8080), ("grpc", 9000)]
    assert ports == {name: int(options[f"--{name}-port"]) for name in ports}
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert server[probe]["httpGet"]["port"] == ports["http"]
    pause = int(server["lifecycle"]["preStop"]["exec"]["command"][1])
    grace = resources(project)[1]["spec"]["predictor"]["terminationGracePeriodSeconds"]
    assert pause + int(options["--exit-timeout-secs"]) < grace
    user = dict(dockerfile.instructions(project / "Dockerfile"))["USER"]
    assert user == f"{server['securityContext']['runAsUser']}:1000"


@pytest.mark.parametrize(("kind", "scales"), [("plain", True), ("awkward", False)])
def test_a_model_with_sequences_stays_on_one_server(projects, kind, scales):
    predictor = resources(projects[kind])[1]["spec"]["predictor"]
    assert (predictor["maxReplicas"] > 1) == scales
    assert (values(projects[kind])["keda"]["maxReplicaCount"] > 1) == scales


def command_on(platform, project):
    if platform == "apptainer":
        script = (project / "deploy/apptainer.def").read_text().partition("%runscript")[2]
        assert "/opt/nvidia/nvidia_entrypoint.sh" in script
        return re.search(r'set -- (tritonserver.*?) "\$@"', script.replace("\\\n", ""))[1].split()
    steps = dict(dockerfile.instructions(project / "Dockerfile"))
    assert "ENTRYPOINT" not in steps
    if platform == "docker":
        return json.loads(steps["CMD"])
    pod = container(project) if platform == "kserve" else values(project)["triton"]
    assert pod.get("command", [] if platform == "kserve" else "the chart's shell") == []
    return pod["args"]


def transposes(client, delay_ms=0):
    hits = np.arange(6, dtype=np.float32).reshape(2, 3)
    answer = client.infer("my_backend", {"HITS": hits, "DELAY_MS": delay_ms})
    return answer["TRANSPOSED"].tolist() == hits.T.tolist()


@pytest.mark.parametrize("platform", ["docker", "apptainer", "kserve", "supersonic"])
def test_each_command_keeps_the_entry_point_serves_and_exits_when_no_worker_starts(
    platform, projects, image
):
    broken = image.prefix / "model_repository/my_backend/broken"
    with image.serve(command_on(platform, projects["plain"])) as server:
        try:
            with Client(server.grpc_url) as client:
                assert transposes(client)
                broken.touch()
                with pytest.raises(InferenceServerException, match="the GPU is gone"):
                    transposes(client, delay_ms=-1)
            wait_until(lambda: server.poll() is not None)
            assert server.poll() == 70
        finally:
            broken.unlink(missing_ok=True)


def test_under_supersonic_a_server_answers_for_a_while_after_sigterm(projects, image):
    script, pause, *rest = command_on("supersonic", projects["plain"])
    assert int(pause) + int(rest[-1].removeprefix("--exit-timeout-secs=")) < 60
    resume = image.prefix / "model_repository/my_backend/resume"
    with image.serve([script, "3", *rest]) as server, ThreadPoolExecutor(1) as pool:
        try:
            with Client(server.grpc_url) as client:
                os.kill(server.pid, signal.SIGTERM)
                time.sleep(0.3)  # Triton by itself refuses by now
                held = pool.submit(transposes, client, delay_ms=60_000)
                wait_until(lambda: held.done() or "Signal (15) received" in server.log())
                resume.touch()
                assert held.result()
            wait_until(lambda: server.poll() is not None)
            assert server.poll() == 0
        finally:
            resume.unlink(missing_ok=True)
