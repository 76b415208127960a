ARG BASE_IMAGE=nvcr.io/nvidia/tritonserver:{{ cookiecutter.triton_release }}-py3
FROM ${BASE_IMAGE}

COPY deploy/install_packages.sh /opt/backend/share/
# hadolint ignore=DL3013
RUN sh /opt/backend/share/install_packages.sh build gdb git python3-pip sudo \
    && PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir pre-commit uv

# The image's own uid 1000 has no home and no shell. Replacing it leaves that
# uid free for the host's user, who most often has it.
RUN if taken=$(id -nu 1000 2>/dev/null); then userdel "$taken"; fi \
    && useradd --uid 1000 --create-home --shell /bin/bash developer \
    && echo 'developer ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/developer \
    && chmod 0440 /etc/sudoers.d/developer
# By name, because the editor may change the uid to match the host.
# hadolint ignore=DL3066
USER developer
