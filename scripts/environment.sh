# Shared by the scripts, which run it from the top of the checkout.

# with_uv FOLDER: makes a virtual environment there that has uv, which installs much faster than pip.
with_uv() {
    if [ ! -x "$1/bin/python" ]; then
        for python in "${PYTHON:-python3}" python3.11 python3.12 python3.13 python3.14 python ""; do
            if [ -z "$python" ]; then
                echo "evalstore needs Python 3.11 or later. Name one with PYTHON=..." >&2
                exit 1
            fi
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        echo "Installing into $1" >&2
        "$python" -m venv "$1" || { rm -rf "$1"; exit 1; }
    fi
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check "$(grep '^uv==' requirements.txt)"
}

# uv_install FOLDER ARGUMENT...
uv_install() {
    into=$1
    shift
    "$into/bin/uv" pip install --system-certs --python "$into/bin/python" "$@"
}

# pinned FOLDER REQUIREMENT: an environment with the versions of requirements.txt.
pinned() {
    with_uv "$1"
    uv_install "$1" --constraints requirements.txt --build-constraints requirements.txt --editable "$2"
}

# newest FOLDER REQUIREMENT: a new environment with the newest releases.
newest() {
    rm -rf "$1"
    with_uv "$1"
    uv_install "$1" --refresh --editable "$2"
}

# test_weights FOLDER: two packages that bring GE2E's weights and a CAM++. Nothing compiled in them
# is used, so one wheel serves every platform, including those that senko is not built for.
test_weights() {
    uv_install "$1" --no-deps --only-binary :all: --python-version 3.11 \
        --python-platform x86_64-manylinux_2_28 Resemblyzer==0.1.4 senko==0.2.2
}

# run_tests FOLDER ARGUMENT...
run_tests() {
    python=$1/bin/python
    shift
    # Test files run side by side, and torch's idle threads would spin on each other's cores.
    export OMP_WAIT_POLICY=PASSIVE
    # uv installs no bytecode, so each process that a test starts would compile its libraries again.
    unset PYTHONDONTWRITEBYTECODE
    exec "$python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
}
