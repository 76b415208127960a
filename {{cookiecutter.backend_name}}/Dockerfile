{% set project = cookiecutter | project -%}
# docker build -t {{ project.name | dns_name }} .
# docker run --rm {% if project.cuda %}--gpus all {% endif %}-p 127.0.0.1:8000-8002:8000-8002 {{ project.name | dns_name }}
ARG BASE_IMAGE=nvcr.io/nvidia/tritonserver:{{ cookiecutter.triton_release }}-py3

# Building inside the serving image keeps the library from needing a newer
# glibc or libstdc++ than the server has.
FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY deploy/install_packages.sh deploy/
RUN sh deploy/install_packages.sh build

# Install here, with the prefix /opt/backend, any library that has no package.
# CMake looks in that prefix, the final image gets all of it, and the backend
# finds /opt/backend/lib through its RPATH.

COPY . .
{%- if cookiecutter.backend_utils == "nvidia" %}
# NVIDIA's image has no installed copy of its backend utilities. With a
# BASE_IMAGE that has one, pass --build-arg CMAKE_ARGS=-DTRITON_BACKEND_UTILS=ON.
ARG CMAKE_ARGS="-DTRITON_BACKEND_UTILS=OFF"
{%- else %}
# More CMake options{% if project.cuda %}, such as -DCMAKE_CUDA_ARCHITECTURES=80 for one kind of GPU{% endif %}.
ARG CMAKE_ARGS=""
{%- endif %}
# hadolint ignore=SC2086
RUN cmake -S . -B build -DCMAKE_INSTALL_PREFIX=/opt/backend -DBUILD_TESTING=OFF{% if project.cuda %} -DTRITON_PIPELINE_DATA_CENTRE_GPUS=ON{% endif %} ${CMAKE_ARGS} \
    && cmake --build build --parallel "$(nproc)" \
    && cmake --install build \
    && install -D deploy/drain.sh /opt/backend/share/drain.sh \
    && chmod -R a+rX /opt/backend

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="{{ project.name }}" \
      org.opencontainers.image.description="{{ cookiecutter.description | replace('\\', '\\\\') | replace('"', '\\"') | replace('$', '\\$') }}"
COPY deploy/install_packages.sh /opt/backend/share/
RUN sh /opt/backend/share/install_packages.sh run
COPY --from=build /opt/backend /opt/backend
USER 1000:1000

# A shared library that stayed behind in the build stage fails the build here,
# instead of the model's load in the cluster.
RUN /opt/backend/bin/run_pipeline --describe

EXPOSE 8000 8001 8002
HEALTHCHECK --start-period=5m CMD ["curl", "--fail", "--silent", "http://localhost:8000/v2/health/ready"]
# There is no ENTRYPOINT here, since the base image's sets up the driver's
# forward compatibility. With exit_on_fatal, an instance that is out of service
# ends the container, which can then be restarted. Newer servers may also need:
#   --allow-client-shm=true       for shared memory, from 26.04
#   --http-max-input-size=BYTES   for a JSON request over 64 MiB, from 25.06
CMD ["tritonserver", "--model-repository=/opt/backend/model_repository", \
     "--backend-config={{ project.name }},exit_on_fatal=true"]
