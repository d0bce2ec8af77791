# shellcheck shell=bash
# For deploy/archive and deploy/package: `choose_cpu [x86_64|aarch64]` installs what building for
# that CPU needs, and sets these.
#   cpu         the CPU, by default this machine's
#   suffix      for the names of its build directories: empty for this machine's
#   sysroot     where its Debian packages are unpacked: empty for this machine's
#   toolchain   CMake's options for it
# shellcheck disable=SC2034
choose_cpu() {
  cpu=${1:-$(uname -m)} suffix='' sysroot='' toolchain=()
  if (($# > 1)) || [[ $cpu != x86_64 && $cpu != aarch64 ]]; then
    echo "usage: $0 [x86_64|aarch64]" >&2
    exit 2
  fi
  deploy/dependencies/install deploy/dependencies/{build,test-packages}.txt
  [[ $cpu != "$(uname -m)" ]] || return 0

  deploy/dependencies/install <(printf '%s\n' "g++-${cpu/_/-}-linux-gnu" qemu-user)
  local -A debian=([x86_64]=amd64 [aarch64]=arm64)
  suffix=-$cpu
  sysroot=$(deploy/dependencies/libraries "${debian[$cpu]}")
  toolchain=(--toolchain cmake/toolchains/cross.cmake -DCMAKE_SYSTEM_PROCESSOR="$cpu"
    -DCMAKE_SYSROOT="$sysroot")
  # dpkg's tools then answer for that CPU.
  export DPKG_ADMINDIR=$sysroot/.dpkg DEB_HOST_ARCH=${debian[$cpu]}
}

# The client that loads in any image, in build-client-glibc$suffix.
build_client() {
  cmake --preset client-glibc -B "build-client-glibc$suffix" -DEPITAPH_CPU="$cpu" \
    --log-level=WARNING >/dev/null
  cmake --build "build-client-glibc$suffix"
}
