"""What runs in a process of its own: kserve and tritonclient define the same protobuf names."""

import asyncio
import contextlib
import io
import re

_SCALARS = {"str": str, "int": int, "bool": bool, "object": (int, str)}


def problems(resource):
    """What KServe's own models of its resources, and Kubernetes' inside them, do not allow."""
    version = resource["apiVersion"].removeprefix("serving.kserve.io/")
    return list(_problems(resource, version.capitalize() + resource["kind"], resource["kind"]))


def _problems(value, type_name, where):
    import kserve.models
    import kubernetes.client

    if type_name in _SCALARS:
        if not isinstance(value, _SCALARS[type_name]):
            yield f"{where}: expected {type_name}"
    elif element := re.fullmatch(r"list\[(.*)\]", type_name, re.IGNORECASE):
        for item in value:
            yield from _problems(item, element[1], where)
    elif element := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", type_name, re.IGNORECASE):
        for key, item in value.items():
            yield from _problems(item, element[1], f"{where}.{key}")
    else:
        model = getattr(kserve.models, type_name, None) or getattr(kubernetes.client, type_name)
        fields = {key: model.openapi_types[name] for name, key in model.attribute_map.items()}
        for key, item in value.items():
            if key in fields:
                yield from _problems(item, fields[key], f"{where}.{key}")
            else:
                yield f"{where}.{key}: unknown field"


def printed_by(source):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(source, {})
    return printed.getvalue()


def transpose(protocol, url, hits, binary):
    """Whether the SDK finds the model ready, and its answer."""
    import kserve

    tensor = kserve.InferInput("HITS", list(hits.shape), "FP32")
    tensor.set_data_from_numpy(hits, binary_data=binary)
    request = kserve.InferRequest("my_backend", [tensor])

    async def over_grpc():
        async with kserve.InferenceGRPCClient(url) as client:
            return await client.is_model_ready("my_backend"), await client.infer(request)

    async def over_rest():
        client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
        try:
            return (
                await client.is_model_ready(f"http://{url}", "my_backend"),
                await client.infer(f"http://{url}", request, model_name="my_backend"),
            )
        finally:
            await client.close()

    ready, response = asyncio.run(over_grpc() if protocol == "grpc" else over_rest())
    return ready, response.outputs[0].as_numpy()
