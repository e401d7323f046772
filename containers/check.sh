#!/usr/bin/env bash
# Build the image and the SIF in FOLDER, and check them. Needs root, buildah and apptainer.
#   containers/check.sh FOLDER [options for buildah build, such as --build-arg BASE=IMAGE]
set -euo pipefail
mkdir -p "${1:?Give a folder with 20 GB free.}"
folder=$(realpath "$1")
repository=$(realpath "$(dirname "$0")/..")
shift
buildah=(buildah --root "$folder/storage" --runroot "$folder/run" --storage-driver vfs)

"${buildah[@]}" build --isolation chroot --layers --file "$repository/containers/Dockerfile" \
    --tag localhost/morphosphere "$@" "$repository"
container=$("${buildah[@]}" from --pull-never localhost/morphosphere)
scratch=$(mktemp -d "$folder/check-XXXX")
trap '"${buildah[@]}" rm "$container" >/dev/null' EXIT
mkdir "$scratch/empty" "$scratch/host"
install -d -m 777 "$scratch/out"
echo 'raise SystemExit("PYTHONPATH reached the image")' >"$scratch/host/numpy.py"

# As a user with no name, home or network, who can write only to /out. Whatever compiles would
# land in /out/kernels.
confined() {
    unshare --net "${buildah[@]}" run --isolation chroot --user 12345:12345 \
        -v "$scratch/out:/out" -v "$scratch/host:/host:ro" -v "$repository:/source:ro" \
        -v "$scratch/empty:/tmp:ro" -v "$scratch/empty:/var/tmp:ro" \
        "$container" -- env HOME=/nowhere NUMBA_CACHE_DIR=/out/kernels "$@"
}

echo "== The demo on this CPU, with a host's variables"
confined PYTHONPATH=/host PYTHONHOME=/host LC_ALL=de_DE.ISO-8859-1 MPLBACKEND=none \
    morphosphere demo "/out/étude 1"

echo "== Every node on a CPU without AVX-512"
haswell=+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2
confined NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=$haswell,+ssse3,+xsave \
    python /source/containers/warm_up.py /out/nodes

if find "$scratch/out" -name '*.nbc' | grep .; then
    echo "These kernels were compiled at run time. Add their use to warm_up.py." >&2
    exit 1
fi

echo "== The SIF"
rm -f "$folder/morphosphere.tar"
"${buildah[@]}" push --quiet localhost/morphosphere "docker-archive:$folder/morphosphere.tar"
apptainer build --force --build-arg "ARCHIVE=$folder/morphosphere.tar" \
    "$folder/morphosphere.sif" "$repository/containers/morphosphere.def"
echo "No kernel was compiled at run time. Try: apptainer run $folder/morphosphere.sif demo OUT_DIR"
